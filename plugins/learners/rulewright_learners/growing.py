"""How the short learners grow their candidate rules.

A learner describes the rules that it wants by a `Growth`, and names the prefixes to grow them from.
"""

from rulewright.models.rules import Body
from rulewright_engine.growing import Growth

__all__ = ["ANY_LENGTH", "IN_PAIRS", "Growth", "prefixes_of"]

#: A `max_conditions` that leaves the length to the user's limit, which `TrainingSet.propose` applies.
ANY_LENGTH = 1_000_000
#: How seed conditions grow. They are many, so each gets only its best partner.
IN_PAIRS = Growth(max_conditions=2, exponents=(0.5,), starts=1)


def prefixes_of(body: Body) -> list[Body]:
    """List the prefixes from which to grow a rule again: its body less each condition in turn, and whole."""
    return [body[:index] + body[index + 1 :] for index in range(len(body) + 1)]
