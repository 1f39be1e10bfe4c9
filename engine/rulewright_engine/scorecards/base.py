"""The one print of a sum of rules, which each kind of scorecard fills in, and its reverse."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.data import Floats, Mask, Table, Value
from rulewright.hooks.parameters import Share
from rulewright.literals import Token, number_text, value_text
from rulewright.models import Rule, Sum
from rulewright.models.formulas import Output
from rulewright.models.printing import Line, figure
from rulewright.models.statements import Printed, Statement
from rulewright.models.storage import link_schema
from rulewright.runtime.stored import Stored
from rulewright_engine.parsing.values import number_of, whole_points

#: The points that double the odds or the hazard.
Doubling = Annotated[float, Ge(1e-6), Le(1e12)]
#: Beyond so many doublings, a double would overflow.
MAX_DOUBLINGS = 1000.0
_BANDS = 8


class Scorecard(Sum):
    """A sum of a few rules, which prints as a heading, a line START, the rules, and a line that gives the scale.

    A subclass must provide `inverse_link` and `inverse_link_formula`, and set `kind`, `noun`, `keywords`,
    `instructions` and `meaning`. It then prints, parses and is stored as a card of whole points for a numeric target.
    The other
    attributes and methods adapt that.

    Attributes
    ----------
    keywords : tuple of str
        The first words of its lines other than rules. The first is that of the heading.
    repeatable_keywords : tuple of str
        Those of them that may begin more than one line.
    instructions : str
        A sentence on how to get a prediction from the rules.
    meaning : str
        A sentence on the figure that each rule states.
    always_starts : bool
        Whether the line START is required. If not, a start of 0 is left out.
    scale_line : str
        The template of a line that states some fields, such as "ODDS DOUBLE EVERY {doubling} POINTS".
    scale_example : str
        What an error shows as an example of that line.
    """

    repeatable_keywords: ClassVar[tuple[str, ...]] = ()
    instructions: ClassVar[str]
    meaning: ClassVar[str]
    always_starts: ClassVar[bool] = True
    scale_line: ClassVar[str] = ""
    scale_example: ClassVar[str] = ""

    # --- Printing

    def heading(self, target: str) -> str:
        """Give what follows the keyword in the first line."""
        return value_text(target)

    def points_text(self, points: Sequence[float]) -> str:
        """Give a rule's points as they follow THEN."""
        return f"{points[0]:+.0f}"

    def start_text(self) -> str:
        """Give what follows START."""
        return self.points_text(self.default.points)

    def estimate_text(self, rule: Rule) -> str:
        """Give a rule's expected figure, with its interval."""
        return "expected {} ({} to {})".format(*map(figure, (rule.expected, *rule.interval)))

    def closing_lines(self) -> list[Line]:
        """Give the lines below the rules."""
        numbers = {name: number_text(getattr(self, name)) for name in self.scale_fields()}
        return [Line(self.scale_line.format(**numbers))] if numbers else []

    @classmethod
    def scale_fields(cls) -> list[str]:
        """Give the names of the fields in `scale_line`."""
        return re.findall(r"\{(\w+)\}", cls.scale_line)

    def legend(self) -> list[str]:
        states_figures = not all(math.isnan(rule.expected) for rule in self.rules)
        return [self.instructions, self.meaning] if states_figures else [self.instructions]

    def consequent(self, index: int, target: str) -> str:
        return self.points_text(self.rules[index].points)

    def comment(self, index: int) -> str:
        rule = self.rules[index]
        if rule.evidence is None or not math.isfinite(rule.expected):
            return ""
        pinned = " (pinned)" if rule.pinned else ""
        text = f"rule {index}{pinned}: {self.estimate_text(rule)}, support {rule.support:.10g}"
        if rule.evidence.events is not None:
            text += f", events {figure(rule.evidence.events, 7)}"
        if rule.evidence.exposure is not None:
            text += f", exposure {figure(rule.evidence.exposure, 6)}"
        return text

    def lines(self, target: str) -> list[Line]:
        lines = [Line(f"{self.keywords[0].upper()} {self.heading(target)}")]
        if self.always_starts or any(self.default.points):
            lines.append(Line(f"START {self.start_text()}"))
        return lines + self.rule_lines(target) + self.closing_lines()

    # --- Parsing

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        """Read the heading, and any lines of a subclass's own, into fields. `lines` are by their keyword."""
        printed.read(lines[cls.keywords[0]], printed.name_target)
        return {}

    @classmethod
    def read_points(cls, tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[float, ...]:
        """Read what follows THEN."""
        return (whole_points(tokens),)

    @classmethod
    def read_start(cls, tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[float, ...]:
        """Read what follows START."""
        return cls.read_points(tokens, classes)

    @classmethod
    def read_scale(cls, numbers: list[float]) -> list[float]:
        """Give the values of `scale_fields`, from the numbers in the line of the scale."""
        return numbers

    def label_of(self, points: Sequence[float]) -> Value | None:
        """Give the class that a rule with these points speaks for."""
        return None

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        scale_keywords = cls.scale_line.lower().split()[:1]
        start_keywords = ["start"] if cls.always_starts else []
        required = [cls.keywords[0], *start_keywords, *scale_keywords]
        lines = printed.by_keyword(required, cls.keywords, repeatable=cls.repeatable_keywords)
        fields = cls.read_fields(printed, lines)
        for keyword in scale_keywords:
            fields |= printed.read(lines[keyword], cls._read_scale_line)
        classes = fields.get("classes", ())
        start = (
            printed.read(lines["start"], partial(cls.read_start, classes=classes))
            if "start" in lines
            else (0,)
        )
        card = cls((), Rule((), points=start), **fields)
        rules = []
        for statement in printed.statements:
            if statement.conditions:
                points = printed.read(statement, partial(cls.read_points, classes=classes))
                rules.append(statement.rule(card.label_of(points), *points))
        return card.with_listed_rules(rules)

    @classmethod
    def _read_scale_line(cls, tokens: Sequence[Token]) -> dict[str, float]:
        numbers = [number_of(token) for token in tokens if not token.text.isalpha()]
        blank = link_schema(cls).model_construct()
        try:
            fields = dict(zip(cls.scale_fields(), cls.read_scale(numbers), strict=True))
            for name, number in fields.items():
                blank.__pydantic_validator__.validate_assignment(blank, name, number)
        except (ValueError, ZeroDivisionError):
            raise ValueError(f"this line should be like `{cls.scale_example}`") from None
        return fields

    # --- Tables and storage

    def point_columns(self) -> dict[str, list[float]]:
        """Give the columns of `to_frame` that hold the rules' points."""
        return {"points": [rule.points[0] for rule in self.rules]}

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        for name, points in self.point_columns().items():
            frame.insert(frame.columns.get_loc("support"), name, points)
        for name in ("events", "exposure"):
            totals = [getattr(rule.evidence, name, None) for rule in self.rules]
            if any(total is not None for total in totals):
                frame[name] = np.array(totals, dtype=np.float64)
        return frame

    def with_bands(self, table: Table, weights: Floats, is_positive: Mask | None = None) -> Self:
        """Give a copy that states how these rows spread over its scores. Only a `RiskScorecard` does."""
        return self

    def stated_effects(self) -> tuple[str, Floats] | None:
        """Give the name of a loss, and the start and each rule's effect on the scale of its link.

        With them, `check` also finds a rule that has lost its effect while its mean holds. By default there are none.
        """
        return None

    def constants(self) -> dict[str, Any]:
        return {"start": self.default.points[0]}

    def suits_classes(self) -> bool:
        """Tell whether the model's classes, or its lack of any, suit this kind of scorecard."""
        return not self.classes

    def n_totals(self) -> int:
        """Give the number of totals, and so of each rule's points."""
        return 1

    def validate(self) -> None:
        for rule in (self.default, *self.rules):
            if not self.suits_classes() or len(rule.points) != self.n_totals() or rule.points[0] % 1:
                raise ValueError("the points do not fit the listed classes")


class Band(Stored):
    """Totals from `low` to `high`, with their share of the rows, and those rows' mean prediction.

    Of two classes, `observed` is the share of the positive one among those rows.
    """

    low: int
    high: int
    share: Share
    mean: float
    observed: Share | None = None

    def __str__(self) -> str:
        return f"{self.low} to {self.high}" if self.low < self.high else str(self.low)


@attrs.frozen(slots=False, kw_only=True)
class RiskScorecard(Scorecard):
    """A scorecard whose one total of whole points ranks cases by risk. It has score bands, and gives reasons.

    Attributes
    ----------
    doubling : float
        The points that double the odds or the hazard.
    bands : list of Band
        The rows on which the evidence was counted, by their total.
    risk_direction : int
        1 if more points are worse for a case, and -1 if they are better.
    """

    details: ClassVar[tuple[Output, ...]] = ("points", "score")
    risk_direction: ClassVar[int] = 1

    doubling: Doubling
    bands: list[Band] = attrs.field(factory=list)

    def log_ratios(self) -> Floats:
        """Give the logarithm of the factor by which each rule's points multiply the odds or the hazard."""
        points: Floats = np.array([rule.points[0] for rule in self.rules])
        return points * self.risk_direction * math.log(2) / self.doubling

    def with_bands(self, table: Table, weights: Floats, is_positive: Mask | None = None) -> Self:
        """Give a copy whose bands are a few runs of totals that hold like shares of these rows."""
        counted = weights > 0
        totals, indices = np.unique(self.totals(table)[counted, 0], return_inverse=True)
        sizes = np.bincount(indices, weights[counted])
        starts = np.arange(len(totals))
        if len(totals) > _BANDS:
            band_of_total = np.floor((sizes.cumsum() - sizes / 2) / sizes.sum() * _BANDS)
            starts = np.flatnonzero(np.diff(band_of_total, prepend=-1))
        band_sizes = np.add.reduceat(sizes, starts)

        def means(values: Floats | Mask) -> Floats:
            return np.add.reduceat(np.bincount(indices, (weights * values)[counted]), starts) / band_sizes

        columns = {
            "low": totals[starts],
            "high": np.append(totals[starts[1:]] - 1, totals[-1]),
            "share": band_sizes / band_sizes.sum(),
            "mean": means(self.scores(table)),
            "observed": None if is_positive is None else means(is_positive),
        }
        return attrs.evolve(self, bands=[Band(**band) for band in pd.DataFrame(columns).to_dict("records")])

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        return {"points": self.totals(table)[:, 0]}
