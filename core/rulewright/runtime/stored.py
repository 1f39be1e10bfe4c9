"""Checks the content of stored files."""

import pydantic

from rulewright.errors import ModelFileError


class Stored(pydantic.BaseModel):
    """The base of the schemas of stored files."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


def damaged(source: object, error: pydantic.ValidationError) -> ModelFileError:
    first = error.errors()[0]
    return ModelFileError(f"{source} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}")
