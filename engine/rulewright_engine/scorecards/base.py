"""The one print of a sum of rules, which each kind of scorecard fills in, and its reverse."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.conditions import Threshold
from rulewright.data import Floats, Integers, Mask, Table, Value
from rulewright.errors import warn
from rulewright.literals import Token, number_text, printable, value_text
from rulewright.models import Rule, Sum
from rulewright.models.formulas import Formula, Number, Output, call, parts_of
from rulewright.models.printing import Cells, Line, figure
from rulewright.models.rules import Body, Slope
from rulewright.models.statements import Printed, Statement
from rulewright.models.storage import link_schema
from rulewright_engine.evaluation.ranking import gini
from rulewright_engine.parsing.values import check_slope, number_of, split_slope, whole_points
from rulewright_engine.scorecards.blocks import Block, blocks_of
from rulewright_engine.scorecards.figures import Band, BinFigures, bin_figures, starts_of_like_runs

#: The points that double the odds or the hazard.
Doubling = Annotated[float, Ge(1e-6), Le(1e12)]
#: Beyond so many doublings, a double would overflow.
MAX_DOUBLINGS = 1000.0
#: This ends a figure that is for one step of a rule's slope.
PER_STEP = " a step"
_BANDS = 8


class LinkScale(NamedTuple):
    """A card's score under the link of `loss` is `start`, plus `point` for each of the rules' whole points."""

    loss: Any
    start: float
    point: float


@attrs.frozen(slots=False, kw_only=True)
class Scorecard(Sum):
    """A sum of rules and slopes, which prints as a heading, a line START, the blocks, and a line that gives the scale.

    A subclass must provide `inverse_link` and `inverse_link_formula`, and set `kind`, `noun`, `keywords`,
    `instructions` and `meaning`. It then prints, parses and is stored as a card of whole points for a numeric target.
    The other attributes and methods adapt that.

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
    points_heading : str
        What a table calls a rule's points.
    always_starts : bool
        Whether the line START is required. If not, a start of 0 is left out.
    scale_line : str
        The template of a line that states some fields, such as "ODDS DOUBLE EVERY {doubling} POINTS".
    scale_example : str
        What an error shows as an example of that line.
    no_points : float
        The points that change nothing.
    figures : list of BinFigures or None
        Those of each rule, on the rows on which the evidence was counted.
    """

    repeatable_keywords: ClassVar[tuple[str, ...]] = ()
    instructions: ClassVar[str]
    meaning: ClassVar[str]
    points_heading: ClassVar[str] = "points"
    always_starts: ClassVar[bool] = True
    scale_line: ClassVar[str] = ""
    scale_example: ClassVar[str] = ""
    no_points: ClassVar[float] = 0

    figures: list[BinFigures] | None = None

    # --- Blocks and slopes

    @cached_property
    def blocks(self) -> list[Block]:
        """The rules, grouped into the bins of each column."""
        return blocks_of(self.rules)

    def has_points(self, rule: Rule) -> bool:
        """Tell whether a rule adds anything, apart from its slope."""
        return set(rule.points) != {self.no_points}

    def is_base_level(self, rule: Rule) -> bool:
        """Tell whether a rule has neither points nor a slope."""
        return not (rule.slope or self.has_points(rule))

    def possible_points(self, rule: Rule) -> Integers:
        """Give `points[step, total]`: the whole points of a rule after each number of steps of its slope."""
        points = np.array([self.whole_points(rule.points)], np.int64)
        if rule.slope:
            points = points + np.outer(range(rule.slope.n_steps + 1), self.whole_points(rule.slope.points))
        return points

    def possible_block_points(self, block: Block) -> Integers:
        """Give all that a block can add to the totals, a row for each possibility."""
        by_rule = map(self.possible_points, block.rules)
        return np.vstack([*by_rule, 0 * self.terms.start])

    def total_range(self) -> tuple[int, int]:
        """Give the least and the most that any total can be."""
        by_block = list(map(self.possible_block_points, self.blocks))
        lowest = sum((points.min(axis=0) for points in by_block), self.terms.start)
        highest = sum((points.max(axis=0) for points in by_block), self.terms.start)
        return int(lowest.min()), int(highest.max())

    def block_points(self, block: Block, table: Table) -> Integers:
        """Give `points[row, total]`: what one block adds."""
        return attrs.evolve(self, rules=block.rules).totals(table) - self.terms.start

    def chunk_totals(self, table: Table) -> Iterator[tuple[slice, Integers]]:
        for rows, totals in super().chunk_totals(table):
            chunk = table.take(rows)
            for rule in self.rules:
                if slope := rule.slope:
                    steps = slope.steps(chunk) * rule.covers(chunk)
                    totals += np.outer(steps, self.whole_points(slope.points))
            yield rows, totals

    def block_formula(self, tests: Sequence[Formula], block: Block) -> Formula:
        """State what one block adds to the first total."""
        return call("+", 0, *self._addends(tests, block.indices, 0))

    def _addends(self, tests: Sequence[Formula], indices: Sequence[int], total: int) -> Iterator[Formula]:
        """Yield what the rules of these indices add to one total. Those that add nothing are left out."""
        for index in indices:
            rule = self.rules[index]
            points: Formula = int(rule.points[total])
            if rule.slope and (per_step := int(rule.slope.points[total])):
                of_slope = call("*", steps_formula(rule, tests[index]), per_step)
                points = call("+", points, of_slope) if points else of_slope
            if points:
                yield call("cases", tests[index], points, 0)

    def addend_formulas(self, tests: Sequence[Formula], index: int) -> Iterator[Formula]:
        return self._addends(tests, range(len(tests)), index)

    def gains(self) -> Floats:
        return np.array([figures.variance for figures in self.figures]) if self.figures else super().gains()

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
        how = self.instructions
        if any(rule.slope for rule in self.rules):
            how += " FOR EACH counts full steps only, and none past TO."
        return [how, self.meaning] if states_figures else [how]

    def consequent(self, index: int, target: str) -> str:
        rule = self.rules[index]
        if not rule.slope:
            return self.points_text(rule.points)
        slope = self._slope_text(rule.slope)
        return f"{self.points_text(rule.points)} AND {slope}" if self.has_points(rule) else slope

    def _slope_text(self, slope: Slope) -> str:
        return f"{self.points_text(slope.points)} {slope}"

    def rule_lines(self, target: str) -> list[Line]:
        """Give the rules, with a heading for each block, unless no column has several bins."""
        lines = super().rule_lines(target)
        if len(self.blocks) == len(lines):
            return lines
        in_blocks = []
        for block in self.blocks:
            in_blocks += [
                Line(""),
                Line(f"# {printable(block.name)}"),
                *(lines[index] for index in block.indices),
            ]
        return [*in_blocks, Line("")]

    @property
    def events_name(self) -> str:
        """What the print calls the sum of the target over a rule's rows."""
        return "events"

    def evidence_cells(self, index: int) -> Cells:
        cells = super().evidence_cells(index)
        evidence = self.rules[index].evidence
        if cells and evidence:
            if evidence.events is not None:
                cells[self.events_name] = figure(evidence.events, 7)
            if evidence.exposure is not None:
                cells["exposure"] = figure(evidence.exposure, 6)
        return cells

    @property
    def has_start(self) -> bool:
        """Whether START is shown."""
        return self.always_starts or any(self.default.points)

    def lines(self, target: str) -> list[Line]:
        lines = [Line(f"{self.keywords[0].upper()} {self.heading(target)}")]
        if self.has_start:
            lines.append(Line(f"START {self.start_text()}"))
        return lines + self.rule_lines(target) + self.closing_lines()

    # --- The table of rules

    def points_cells(self, points: Sequence[float]) -> Cells:
        """Give points under their heading."""
        return {self.points_heading: self.points_text(points)}

    def table_cells(self, index: int, target: str) -> Cells:
        return self.points_cells(self.rules[index].points) | self.evidence_cells(index)

    def block_rows(self, block: Block, target: str, wording: Callable[[Body], str]) -> list[Cells]:
        """Give the table's rows for one block. A slope has a row of its own, with the figures for one step."""
        rows = []
        for index in block.indices:
            row = self.table_row(index, target, wording)
            rows.append(row)
            if slope := self.rules[index].slope:
                slope_row = {"if": str(slope)} | self.points_cells(slope.points)
                for heading, cell in row.items():
                    if cell.endswith(PER_STEP):
                        slope_row[heading] = cell.removesuffix(PER_STEP)
                        row[heading] = ""
                rows.append(slope_row)
        return rows

    def table_rows(self, target: str, wording: Callable[[Body], str]) -> list[Cells]:
        start = {self.points_heading: self.start_text()}
        if self.n_totals() > 1:
            start = self.points_cells(self.default.points)
        rows = [{"#": "", "if": "START"} | start] if self.has_start else []
        for block in self.blocks:
            if rows and len(self.blocks) < len(self.rules):
                rows.append({})
            rows += self.block_rows(block, target, wording)
        return rows

    def closing_sentences(self, target: str) -> list[str]:
        return [f"{line.text.capitalize()}." for line in Scorecard.closing_lines(self)]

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
                with printed.at(statement.line):
                    rules.append(card._read_rule(statement))
        card = card.with_listed_rules(rules)
        for column in card._columns_with_overlapping_bins():
            warn(f"{printed.source}: the bins of {column} overlap, so some cases get the points of two.")
        return card

    def _columns_with_overlapping_bins(self) -> Iterator[str]:
        """Rules on one column may be meant to add up. But a base level among them shows that they are bins."""
        for (name, columns), run in groupby(self.blocks, lambda block: (block.name, block.columns)):
            rules = [block.rules[0] for block in run]
            if len(columns) == 1 and len(rules) > 1 and any(map(self.is_base_level, rules)):
                yield name

    def _read_rule(self, statement: Statement) -> Rule:
        fixed_points, per_step, slope = split_slope(statement.rest, statement.conditions)
        points = (self.no_points,) * self.n_totals()
        if fixed_points or not slope:
            points = self.read_points(fixed_points, self.classes)
        slope = slope and attrs.evolve(slope, points=self.read_points(per_step, self.classes))
        label = self.label_of(slope.points if slope and not fixed_points else points)
        return attrs.evolve(statement.rule(label, *points), slope=slope)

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

    def amount(self, points: Any) -> Any:
        """Give whole points as a reader sees them: as they are, as amounts or as factors."""
        return points

    def point_columns(self, points: Sequence[Sequence[float]]) -> dict[str, list[float]]:
        """Give the columns of a table that hold `points[rule][total]`."""
        return {"points": [first for first, *_ in points]}

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        columns: dict[str, Any] = self.point_columns([rule.points for rule in self.rules])
        if any(rule.slope for rule in self.rules):
            columns["slope"] = [self._slope_text(rule.slope) if rule.slope else "" for rule in self.rules]
        for name, cells in columns.items():
            frame.insert(frame.columns.get_loc("support"), name, cells)
        for name in ("events", "exposure"):
            totals = [getattr(rule.evidence, name, None) for rule in self.rules]
            if any(total is not None for total in totals):
                frame[name] = np.array(totals, dtype=np.float64)
        return frame

    def bin_columns(self) -> dict[str, Any]:
        """Give the columns of `bins` that are particular to this kind of card. By default it is the rules' means."""
        means = [rule.expected if self.is_recounted else rule.training_precision for rule in self.rules]
        return {"outcome": means}

    def with_figures(self, table: Table, weights: Floats, is_positive: Mask | None = None) -> Self:
        """Give a copy that states how these rows spread over its bins and its scores."""
        points = list(map(self.possible_points, self.rules))
        figures = bin_figures(self, self.blocks, points, table, weights, is_positive)
        return attrs.evolve(self, figures=list(figures))

    def link_scale(self) -> LinkScale | None:
        """Say how the points stand for the coefficients of a regression.

        With that, `check` also finds a rule that has lost its effect while its mean holds. By default it is not known.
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
        all_points = [rule.points for rule in (self.default, *self.rules)]
        for rule in self.rules:
            if rule.slope:
                check_slope(rule.slope, rule.conditions)
                all_points.append(rule.slope.points)
        if not self.suits_classes() or not all(map(self.can_state, all_points)):
            raise ValueError("the points do not fit this kind of scorecard, or the listed classes")
        if self.figures and len(self.figures) != len(self.rules):
            raise ValueError("the figures do not fit the rules")

    def can_state(self, points: Sequence[float]) -> bool:
        """Tell whether a rule of this card may have these points."""
        return len(points) == self.n_totals() and not points[0] % 1


def steps_formula(rule: Rule, test: Formula) -> Formula:
    """State `Slope.steps` for the rows that pass a rule's test, which reads the same cell."""
    slope = rule.slope
    assert slope is not None
    number: Formula = next(
        node for node in parts_of(test) if isinstance(node, Number) and node.name == slope.attribute
    )
    # Mostly the test itself keeps the number within the limits.
    if Threshold(slope.attribute, ">", slope.low) not in rule.conditions:
        number = call("greatest", number, float(slope.low))
    if Threshold(slope.attribute, "<=", slope.high) not in rule.conditions:
        number = call("least", number, float(slope.high))
    steps = call("/", call("-", number, float(slope.low)), float(slope.step))
    return call("floor", call("+", steps, slope.tolerance) if slope.tolerance else steps)


@attrs.frozen(slots=False, kw_only=True)
class RiskScorecard(Scorecard):
    """A scorecard whose one total of whole points ranks cases by risk. It has score bands, and gives reasons.

    Attributes
    ----------
    doubling : float
        The points that double the odds or the hazard.
    bands : list of Band
        The rows on which the evidence was counted, by their total.
    gini : float or None
        Of two classes, the Gini coefficient on those rows.
    risk_direction : int
        1 if more points are worse for a case, and -1 if they are better.
    """

    details: ClassVar[tuple[Output, ...]] = ("points", "score")
    risk_direction: ClassVar[int] = 1

    doubling: Doubling
    bands: list[Band] = attrs.field(factory=list)
    gini: float | None = None

    def risk(self, totals: Integers) -> Floats:
        """Give what ranks the cases with these totals: a probability, or a relative hazard."""
        return self.inverse_link(totals[:, None])

    @property
    def point_value(self) -> float:
        """The logarithm of the factor by which one point multiplies the odds or the hazard."""
        return self.risk_direction * math.log(2) / self.doubling

    def with_figures(self, table: Table, weights: Floats, is_positive: Mask | None = None) -> Self:
        """Give a copy that also has the bands of these rows."""
        card = super().with_figures(table, weights, is_positive)
        return card.with_bands(self.totals(table)[:, 0], weights, is_positive)

    def with_bands(self, row_totals: Integers, weights: Floats, is_positive: Mask | None) -> Self:
        """Give a copy with bands: a few runs of totals that hold like shares of the rows that have these totals."""
        counted = weights > 0
        totals, indices = np.unique(row_totals[counted], return_inverse=True)
        sizes: Any = np.bincount(indices, weights[counted])
        starts = starts_of_like_runs(sizes, _BANDS) if len(totals) > _BANDS else np.arange(len(totals))
        band_sizes = np.add.reduceat(sizes, starts)

        observed = gini_coefficient = None
        if is_positive is not None:
            positives = np.bincount(indices, (weights * is_positive)[counted])
            observed = np.add.reduceat(positives, starts) / band_sizes
            gini_coefficient = gini(self.risk_direction * totals.astype(np.float64), positives / sizes, sizes)
        columns = {
            "low": totals[starts],
            "high": np.append(totals[starts[1:]] - 1, totals[-1]),
            "share": band_sizes / band_sizes.sum(),
            "mean": np.add.reduceat(sizes * self.risk(totals), starts) / band_sizes,
            "observed": observed,
        }
        bands = [Band(**band) for band in pd.DataFrame(columns).to_dict("records")]
        return attrs.evolve(self, bands=bands, gini=gini_coefficient)

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        return {"points": self.totals(table)[:, 0]}
