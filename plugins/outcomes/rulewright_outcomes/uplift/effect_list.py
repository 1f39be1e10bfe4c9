"""A list for an experiment: the first rule that matches gives the effect of treating a case."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Len

from rulewright.data import Floats, Value
from rulewright.literals import Token, number_text, printable, value_text
from rulewright.models import FirstMatch, Rule
from rulewright.models.combining import cases
from rulewright.models.formulas import Formula, Output
from rulewright.models.printing import WITH_INTERVAL, Cells, Line, listing
from rulewright.models.statements import Printed
from rulewright_engine.parsing.values import items_of, number_of, split_figure
from rulewright_engine.reporting.words import amount, outcome_in_words, quoted
from rulewright_engine.rows.arms import ARM_OPTIONS
from rulewright_outcomes.numbers.mean_list import MeanList, decimals_of
from rulewright_outcomes.uplift.effects import PROPENSITY, Contrasts, Experiment

#: The weight of a segment's controls and of its treated rows, and then their mean outcomes, if they have any rows.
ArmFigures = Annotated[list[float | None], Len(4, 4)]

_ARM_COLUMNS = ["control_rows", "treated_rows", "control_outcome", "treated_outcome"]
# What the line EXPERIMENT states: values that are read like categories, and numbers.
_VALUES = ("treated", "control", "positive_class", "negative_class", "has_propensity")
_NUMBERS = ("cost", "value", "design_effect")
_COMMENT_WIDTH = 116


@attrs.frozen(getstate_setstate=False)
class Segment(Rule):
    """A rule of an `UpliftRuleList`. Its `interval` is that of its `effect`.

    Attributes
    ----------
    control_rows, treated_rows : float
        The weight of each arm among the rows that the rule decides.
    control_outcome, treated_outcome : float
        Their mean outcomes. With a propensity, these are weighted by its inverse.
    """

    control_rows: float = math.nan
    treated_rows: float = math.nan
    control_outcome: float = math.nan
    treated_outcome: float = math.nan

    @property
    def effect(self) -> float:
        """By how much the treatment is expected to change the outcome of new rows. For two classes it is a share."""
        return self.expected if self.evidence and self.evidence.held_out else float(self.label or 0)


@attrs.frozen(slots=False)
class EffectList(MeanList):
    """A rule's label is the effect that it predicts.

    Attributes
    ----------
    treated, control : str, number or bool
        The arms that are compared.
    positive_class, negative_class : str, number, bool or None
        For an outcome of two classes, the one whose share is measured, and the other.
    cost : float or None
        What treating a case costs. Without it, the list does not say whom to treat.
    value : float
        What one unit of the outcome is worth, or one case of the positive class.
    has_propensity : bool
        Whether the rows' chances of treatment were given. Those of new rows must then be given too.
    design_effect : float
        How many times as large the variance of the overall effect was, because rows came in groups.
    arms : list
        The `ArmFigures` of each rule, with the default last. Printed rules have none.
    overall : list of float
        The effect on all rows, and the ends of its interval.
    """

    treated: Value = 1
    control: Value = 0
    positive_class: Value | None = None
    negative_class: Value | None = None
    cost: float | None = None
    value: float = 1.0
    has_propensity: bool = False
    design_effect: Annotated[float, Ge(1)] = 1.0
    arms: list[ArmFigures] = attrs.field(factory=list)
    overall: list[float] = attrs.field(factory=list)

    kind = "effect_list"
    noun = "list of effects"
    statistic = "expected_effect"
    keywords: ClassVar[tuple[str, ...]] = ("experiment", "else")

    def experiment_of(self, y: Any, weights: Floats, inputs: Mapping[str, Any]) -> Experiment:
        """Take new rows for an experiment of the same design. Any groups are taken to be like those of the fit."""
        if self.has_propensity:
            PROPENSITY.values_in(inputs)
        return Experiment.of(y, weights, inputs, inflation=self.design_effect)

    def with_counts(self, by_rule: Contrasts, overall: Contrasts) -> Self:
        """Give a copy with what the arms did in each rule's rows, and in all."""
        figures = np.hstack([by_rule.rows, by_rule.means])
        arms = np.where(np.isnan(figures), None, figures).tolist()  # type: ignore[call-overload]
        return attrs.evolve(self, arms=arms, overall=overall.figures[:, 0].tolist())

    @cached_property
    def segments(self) -> list[Segment]:
        """The rules with the figures of their arms, the default last."""
        arms = np.array(self.arms or [[None] * 4] * len(self.means), np.float64).tolist()
        fields = (attrs.astuple(rule, recurse=False) for rule in self.listed_rules())
        return [Segment(*rule, *figures) for rule, figures in zip(fields, arms, strict=True)]

    @property
    def classes_of_target(self) -> list[Value]:
        """The classes that count as 0 and as 1, or none if the outcome is a number."""
        return [label for label in (self.negative_class, self.positive_class) if label is not None]

    @property
    def reading(self) -> dict[str, Any]:
        """What the reader of a later experiment must know, for `Model.reading`."""
        return {"treated": self.treated, "control": self.control, "target_classes": self.classes_of_target}

    def validate(self) -> None:
        super().validate()
        is_counted = len(self.arms) == len(self.means) and len(self.overall) == 3
        if self.has_evidence != is_counted or len(self.classes_of_target) == 1:
            raise ValueError("the arms or the classes do not fit the rules")

    # --- Whom to treat

    def net_gain_of(self, effects: Floats) -> Floats:
        """Give what treating a case of each of these effects gains, after its cost."""
        return np.round(self.value * effects - (self.cost or 0), 12)

    @property
    def net_gains(self) -> Floats:
        """The same for each rule. Those above 0 are to be treated."""
        return self.net_gain_of(self.means)

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        frame[_ARM_COLUMNS] = [[getattr(segment, name) for name in _ARM_COLUMNS] for segment in self.segments]
        return frame if self.cost is None else frame.assign(net_gain=self.net_gains, treat=self.net_gains > 0)

    def formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        """Give one output as a formula. The "score" is the net gain, which is above 0 for the cases to treat."""
        if output == "score":
            return cases(tests, self.net_gains.tolist())
        return super().formula(tests, output, class_index)

    def policy_gains(self) -> tuple[float, float]:
        """Give what treating just the segments that pay gains for each case, over treating none and over all."""
        shares = np.array([rule.support for rule in self.listed_rules()])
        effects = np.array([segment.effect for segment in self.segments])
        effects = np.where(np.isnan(effects), self.means, effects)
        gains = shares / shares.sum() * self.net_gain_of(effects)
        is_treated = self.net_gains > 0
        return float(gains[is_treated].sum()), float(0 - gains[~is_treated].sum())

    # --- Words

    def effect_text(self, effect: float, *interval: float, extra_decimals: int = 0) -> str:
        """Write an effect with its sign and any interval. For two classes, they are in percentage points."""
        shift = 2 if self.classes_of_target else 0
        decimals = self._decimals - shift + extra_decimals
        first, *ends = (
            f"{round(number * 10**shift, decimals) + 0.0:+.{max(decimals, 0)}f}"
            for number in (effect, *interval)
        )
        return first + (" points" if shift else "") + (f" ({ends[0]} to {ends[1]})" if ends else "")

    @property
    def _decimals(self) -> int:
        """The decimal places of the labels, or those that the intervals deserve."""
        if self.has_evidence:
            return decimals_of(self.listed_rules())
        return max(len(np.format_float_positional(mean).partition(".")[2]) for mean in self.means)

    def outcome_text(self, target: str) -> str:
        """Say what the effects are effects on."""
        if self.classes_of_target:
            return f"the share of cases in which {outcome_in_words(target, self.positive_class)}"
        return f"the mean of {target}"

    def legend(self) -> list[str]:
        meaning = (
            "Expected: the difference that the treatment will make among new rows that reach the rule, "
            f"{WITH_INTERVAL}. Treated and control: each arm's outcome, and its number of rows."
        )
        return [*FirstMatch.legend(self), meaning] if self.has_evidence else FirstMatch.legend(self)

    def closing_sentences(self, target: str) -> list[str]:
        subject = f"The effect is that of {quoted(self.treated)} against {quoted(self.control)}"
        sentences = [f"{subject}, on {self.outcome_text(target)}."]
        if self.overall:
            sentences.append(f"Over all rows it is {self.effect_text(*self.overall)}.")
        if self.overall and self.design_effect > 1:
            widening = math.sqrt(self.design_effect)
            sentences.append(
                f"The rows came in groups, which makes that interval {widening:.1f} times as wide."
            )
        if self.overall and not self.rules and not self.is_recounted:
            sentences.append(
                "The data shows no difference between segments, so expect the overall effect of every case."
            )
        return sentences if self.cost is None else sentences + self._policy_sentences(self.cost)

    def _policy_sentences(self, cost: float) -> list[str]:
        """Say whom to treat, and what that gains."""
        names = [*(f"rule {index}" for index in range(len(self.rules))), "all other cases"]
        paying = [name for name, gain in zip(names, self.net_gains, strict=True) if gain > 0]
        whom = "all cases" if paying == names else ", ".join(paying) or "none"
        sentences = [f"At a cost of {amount(cost)} and a value of {amount(self.value)}, treat {whom}."]
        if self.has_evidence:
            over_none, over_all = (amount(1000 * gain) for gain in self.policy_gains())
            sentences.append(
                f"Per 1,000 cases, expect to gain {over_none} over treating none, and {over_all} over treating all."
            )
        return sentences

    def consequent(self, index: int, target: str) -> str:
        return f"EFFECT({value_text(target)}) = {self._label_text(index)}"

    def _label_text(self, index: int) -> str:
        """Write the effect that a rule predicts, so that it reads back exactly."""
        effect = self.means[index]
        return f"{_signed(round(100 * effect, 10))} points" if self.classes_of_target else _signed(effect)

    def estimate_text(self, rule: Rule) -> str:
        return self.effect_text(rule.expected, *rule.interval)

    def evidence_cells(self, index: int) -> Cells:
        segment = self.segments[index]
        cells = {"expected": self.estimate_text(segment)} if math.isfinite(segment.expected) else {}
        if self.arms:
            cells["treated"] = self._arm_text(segment.treated_outcome, segment.treated_rows)
            cells["control"] = self._arm_text(segment.control_outcome, segment.control_rows)
        if self.cost is not None:
            cells["treat"] = "yes" if self.net_gains[index] > 0 else "no"
        return cells

    def _arm_text(self, outcome: float, rows: float) -> str:
        if not rows:
            return "no rows"
        decimals = max(self._decimals, 3 if self.classes_of_target else 0)
        mean = f"{outcome:.{decimals - 2}%}" if self.classes_of_target else f"{outcome:.{decimals}f}"
        return f"{mean} of {amount(rows)}"

    def table_cells(self, index: int, target: str) -> Cells:
        cells = self.evidence_cells(index)
        if self.is_recounted or "expected" not in cells:  # the expected effect is then not the prediction
            return {"effect": self._label_text(index)} | cells
        heading = "expected effect in points" if self.classes_of_target else "expected effect"
        return {heading: cells.pop("expected").replace(" points", "")} | cells

    # --- Printing and parsing

    def lines(self, target: str) -> list[Line]:
        defaults = attrs.fields_dict(EffectList)
        stated = {name: getattr(self, name) for name in _VALUES + _NUMBERS}
        pairs = [
            f"{name} = {value_text(value) if name in _VALUES else number_text(value)}"
            for name, value in stated.items()
            if name in ARM_OPTIONS or value != defaults[name].default
        ]
        closing = textwrap.wrap(" ".join(self.closing_sentences(target)), _COMMENT_WIDTH)
        comments = [Line(f"# {printable(text)}") for text in closing]
        return [
            *listing("EXPERIMENT", pairs[:2]),
            *listing("EXPERIMENT", pairs[2:]),
            *super().lines(target),
            *comments,
        ]

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has("experiment") or any(
            split_figure(line.rest, "effect") for line in printed.statements
        )

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        fields: dict[str, Any] = {}
        for statement in printed.statements:
            if statement.keyword == "experiment":
                fields |= printed.read(statement, _read_fields)
        printed.statements = [line for line in printed.statements if line.keyword != "experiment"]
        with printed.at(printed.last_line):
            if not ARM_OPTIONS.keys() <= fields.keys():
                raise ValueError("a line like `EXPERIMENT treated = new, control = old` is lacking")
            if ("positive_class" in fields) != ("negative_class" in fields):
                raise ValueError(
                    "EXPERIMENT must name both the positive_class and the negative_class, or neither"
                )
        has_classes = "positive_class" in fields
        unit = ["points"] if has_classes else []

        def read_effect(tokens: Sequence[Token]) -> float:
            parts = split_figure(tokens, "effect")
            if not parts or [part.text.lower() for part in parts[2:]] != unit:
                example = " ".join(["EFFECT(sales) = +2.5", *unit])
                raise ValueError(f"here a rule ends like `{example}`")
            printed.name_target(parts[:1])
            return round(number_of(parts[1]) / 100, 15) if has_classes else number_of(parts[1])

        *rules, default = (line.rule(printed.read(line, read_effect)) for line in printed.as_list())
        return cls(tuple(rules), default, **fields)


def _signed(number: float) -> str:
    return ("+" if number > 0 else "") + number_text(number)


def _read_fields(tokens: Sequence[Token]) -> dict[str, Any]:
    """Read the pairs of a line EXPERIMENT."""
    fields: dict[str, Any] = {}
    for name, token in items_of(tokens, "=", "`EXPERIMENT treated = new, control = old`"):
        if name.text not in _VALUES + _NUMBERS:
            raise ValueError(f"EXPERIMENT takes {', '.join(_VALUES + _NUMBERS)}, not {name.text!r}")
        fields[name.text] = token.value() if name.text in _VALUES else number_of(token)
    if fields.get("design_effect", 1) < 1 or not isinstance(fields.get("has_propensity", True), bool):
        raise ValueError("design_effect is 1 or more, and has_propensity is True or False")
    return fields
