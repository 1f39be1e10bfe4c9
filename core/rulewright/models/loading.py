"""Opens model files."""

import pydantic

from rulewright import registry
from rulewright.errors import ModelFileError
from rulewright.estimator import RuleClassifier
from rulewright.files import PathLike, parse_stored, read_stored_text
from rulewright.models import storage
from rulewright.models.lists import ListClassifier
from rulewright.models.parsing import parse_rule_list
from rulewright.schema import damaged

_LEARNER_FOR_TEXT = "rule_list"


def load_model(path: PathLike) -> RuleClassifier:
    """The model in a file that `save` wrote, or in a printed rule list, edited or not."""
    text = read_stored_text(path)
    if not text.lstrip().startswith(("{", "[")) and not str(path).lower().endswith(".json"):
        model: ListClassifier = registry.installed().find("learner", _LEARNER_FOR_TEXT).factory()
        model._adopt(parse_rule_list(text, path))
        return model
    document = parse_stored(text, path, storage.FORMAT, storage.VERSION)
    try:
        return storage.restore_model(document)
    except pydantic.ValidationError as error:
        raise damaged(path, error) from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{path}: the model cannot be loaded: {error}") from error
