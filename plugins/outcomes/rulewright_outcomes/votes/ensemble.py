"""An ensemble: each matching rule adds its vote to the log-odds of its class."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Attribute, Floats, Integers, Table, Value
from rulewright.errors import ConfigError
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.literals import value_text
from rulewright.models import Rule
from rulewright.models.fields import ReadCondition
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.matching import Bodies
from rulewright.models.printing import Cells, Line, percent
from rulewright.models.totals import Terms
from rulewright.runtime.stored import Stored
from rulewright_outcomes.classes.multiclass import Softmax
from rulewright_outcomes.classes.precision import class_text
from rulewright_outcomes.votes.packed import VOTE_UNIT, PackedRules, whole_votes

_LEAST_EXPONENT = -700  # PostgreSQL refuses a result too small for a double
_EXPLAINING_RULES = 3
_MAX_EXPLAINING_RULES = 1000


class CurvePoint(Stored):
    """The held-out loss and accuracy of an ensemble when it had so many rules."""

    rules: int
    loss: NonNegative
    accuracy: Share


@attrs.frozen(slots=False, kw_only=True)
class Ensemble(Softmax):
    """Its `rules` are `PackedRules`, and its totals are log-odds in units of `VOTE_UNIT`.

    Attributes
    ----------
    learning_curve : list of CurvePoint
        How it improved as it grew.
    shown : int
        How many of the rules are printed.
    """

    kind = "ensemble"
    noun = "ensemble"
    is_editable = False

    learning_curve: list[CurvePoint] = attrs.field(factory=list)
    shown: int = 20

    @classmethod
    def of(cls, rules: PackedRules, base: Floats, **fields: Any) -> Self:
        """Make an ensemble in which `base` is the log-odds of each class before any vote."""
        start = tuple(whole_votes(base - base.max()).tolist())
        return cls(rules, Rule((), points=start), rules.classes, **fields)

    @property
    def packed(self) -> PackedRules:
        """The rules as arrays."""
        assert isinstance(self.rules, PackedRules)
        return self.rules

    @cached_property
    def bodies(self) -> Bodies:
        return self.packed.bodies

    @cached_property
    def terms(self) -> Terms:
        arrays = np.arange(len(self.rules)), self.packed.labels, self.packed.votes, self.default.points
        return Terms(*(np.ascontiguousarray(array, dtype=np.int64) for array in arrays))

    @property
    def has_evidence(self) -> bool:
        return True

    def weight(self, behind: Integers) -> Floats:
        return np.exp(-behind / VOTE_UNIT)

    def weight_formula(self, behind: Formula) -> Formula:
        return call("exp", call("greatest", call("/", call("double", behind), -VOTE_UNIT), _LEAST_EXPONENT))

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        formula = super().inverse_link_formula(tests, output, class_index)
        return call("/", call("double", formula), VOTE_UNIT) if output == "score" else formula

    def gains(self) -> Floats:
        return np.asarray(self.packed.votes * self.packed.counts.sum(axis=1, dtype=np.float64))

    def importances(self, attributes: Sequence[Attribute]) -> Floats:
        if not self.packed.importances:
            return super().importances(attributes)
        return np.array([self.packed.importances.get(attribute.name, 0.0) for attribute in attributes])

    def to_frame(self) -> pd.DataFrame:
        return self._frame_of(np.arange(len(self.rules)))

    def _frame_of(self, indices: Integers) -> pd.DataFrame:
        frame = self.rule_frame(self.packed.unpack(indices, by_class=False), indices)
        frame.insert(3, "vote", self.packed.votes[indices] / VOTE_UNIT)
        return frame

    def explaining_rules(self, table: Table, predicted: Integers, top: int | None) -> dict[str, Any]:
        """Give columns on the `top` matching rules with the largest votes for each row's prediction."""
        top = _EXPLAINING_RULES if top is None else top
        if not isinstance(top, int | np.integer) or not 1 <= top <= _MAX_EXPLAINING_RULES:
            raise ConfigError(
                f"top should be a number of rules from 1 to {_MAX_EXPLAINING_RULES}, not {top!r}.", ("top",)
            )
        strongest = self.packed.strongest(table, predicted, top)
        indices = np.unique(strongest[strongest >= 0])
        rules = self._frame_of(indices).set_axis(indices).astype({"rule": "Int64"})
        return {
            f"{field}_{rank}": chosen[field].array
            for rank, chosen in enumerate(map(rules.reindex, strongest.T), start=1)
            for field in ("rule", "conditions", "vote", "expected_precision")
        }

    def legend(self) -> list[str]:
        if not len(self.rules):
            label = value_text(self.classes[int(np.argmax(self.default.points))])
            return [f"No rule did better than the shares of the classes, so every row gets {label}."]
        sentences = [
            f"{len(self.rules):,} rule(s). Each that matches adds its vote to its class; the highest score wins.",
            "Expected: the share of the rule's class among new rows that match it.",
        ]
        if len(self.rules) > self.shown:
            sentences.append(
                f"These are the {self.shown} most useful rules; to_frame() and the format csv give all."
            )
        return sentences

    def consequent(self, index: int, target: str) -> str:
        return class_text(target, self.classes[self.packed.labels[index]])

    def evidence_cells(self, index: int) -> Cells:
        rule = self.rules[index]
        vote = self.packed.votes[index] / VOTE_UNIT
        return {"vote": f"{vote:.3g}", "expected": percent(rule.expected), "support": f"{rule.support:.10g}"}

    def n_shown(self) -> int:
        return min(self.shown, len(self.rules))

    def closing_sentences(self, target: str) -> list[str]:
        starts = zip(self.classes, self.default.points, strict=True)
        base = ", ".join(f"{value_text(label)} {start / VOTE_UNIT:.3g}" for label, start in starts)
        return [f"Base scores: {base}."]

    def lines(self, target: str) -> list[Line]:
        # The last line is no comment, so that this text can never be loaded as a rule list.
        return [*self.rule_lines(target), Line(self.closing_sentences(target)[0].removesuffix("."))]

    def validate(self) -> None:
        if not self.classes or len(self.default.points) != len(self.classes):
            raise ValueError("the base scores do not fit the listed classes")

    def dump_rules(self) -> dict[str, Any]:
        return {"packed": self.packed.dump()}

    @classmethod
    def restore_rules(
        cls, rules: Sequence[Rule], packed: Any, classes: tuple[Value, ...], read: ReadCondition
    ) -> Sequence[Rule]:
        return PackedRules.restore(packed, classes, read)

    @classmethod
    def migrate(cls, document: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        names = [attribute["name"] for attribute in document["attributes"]]
        importances = stored.pop("importances")
        packed = {
            "conditions": stored.pop("conditions"),
            "rules": stored.pop("rules"),
            "row_weight": stored.pop("row_weight", 1.0),
            "importances": dict(zip(names, importances, strict=True)) if importances else {},
        }
        return {"packed": packed, "default": {"conditions": [], "points": stored.pop("base")}}
