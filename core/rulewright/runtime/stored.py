"""Checks the content of stored files against their schemas."""

import pydantic

from rulewright.errors import ModelFileError


class Stored(pydantic.BaseModel):
    """The base of the schemas of stored files. A subclass declares its fields, as in any pydantic model.

    Nothing is converted or passed over: a wrong type, an unknown key, infinity and NaN are all errors.
    """

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


def damaged(source: object, error: pydantic.ValidationError) -> ModelFileError:
    """Make the user's error from pydantic's. It names `source`, and the keys that lead to the first fault."""
    first = error.errors()[0]
    return ModelFileError(f"{source} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}")
