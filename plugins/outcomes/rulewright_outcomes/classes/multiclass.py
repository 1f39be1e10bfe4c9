"""Sums with a total for each class, of which the highest wins."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table, Value
from rulewright.literals import Token, value_text
from rulewright.models import Sum
from rulewright.models.combining import cases
from rulewright.models.formulas import Formula, Named, Output, call
from rulewright.models.printing import Cells, Line
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.tokens import split_punctuation
from rulewright_engine.parsing.values import of_one_type, points_by_class
from rulewright_engine.scorecards import lookup
from rulewright_engine.scorecards.base import Doubling, Scorecard
from rulewright_outcomes.classes.precision import precision_cells
from rulewright_outcomes.classes.scorecards import HEADING_SHAPE, MEANING

# After so many halvings, a weight is below the least that a table holds.
_HALVINGS_IN_TABLE = 21


class Softmax(Sum):
    """A class's probability is its share of all weights. A subclass must provide `weight` and `weight_formula`."""

    @abstractmethod
    def weight(self, behind: Integers) -> Floats:
        """Give the weight of a class whose total is so far behind the leader's."""

    @abstractmethod
    def weight_formula(self, behind: Formula) -> Formula:
        """Give that weight as a formula."""

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        return np.asarray(totals.argmax(axis=1))

    def class_probabilities(self, totals: Integers) -> Floats:
        weights = self.weight(totals.max(axis=1, keepdims=True) - totals)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        if output == "score":
            return self.total_formula(tests, class_index)
        totals = [self.total_formula(tests, index) for index in range(len(self.classes))]
        best = Named("best", call("greatest", *totals))
        if output == "prediction":
            return cases([call("=", total, best) for total in totals[:-1]], self.classes)
        weights = [
            Named(f"weight_{index}", self.weight_formula(call("-", best, total)))
            for index, total in enumerate(totals)
        ]
        return call("/", weights[class_index], Named("weights", call("+", *weights)))

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        return {
            "probability": self.map_totals(table, lambda totals: self.class_probabilities(totals).max(axis=1))
        }


@attrs.frozen(slots=False, kw_only=True)
class MulticlassScorecard(Softmax, Scorecard):
    """Each rule has points for each class. `doubling` points double a class's weight, as the printed table says."""

    kind = "class_scorecard"
    noun = "scorecard"
    keywords = ("score", "odds", "start")
    instructions = (
        "Add each class's points over the rules that match; the highest total wins. A class's probability "
        "is its weight, from the table, over the sum of all weights."
    )
    meaning = MEANING
    scale_line = "ODDS DOUBLE EVERY {doubling} POINTS"
    scale_example = "ODDS DOUBLE EVERY 2 POINTS"

    doubling: Doubling

    def weight(self, behind: Integers) -> Floats:
        # Rounding must not bring a class that is behind level with the leader.
        return np.where(behind > 0, np.minimum(lookup.as_printed(np.exp2(-behind / self.doubling)), 0.999), 1)

    def weight_formula(self, behind: Formula) -> Formula:
        return lookup.step_formula(behind, self.weight, 0, int(np.ptp(self.total_range())))

    def weight_table(self) -> dict[int, str]:
        """Give the weight for each number of points by which a class can be behind."""
        furthest = min(np.ptp(self.total_range()), _HALVINGS_IN_TABLE * self.doubling, lookup.MAX_ENTRIES)
        behind = np.arange(furthest + 1, dtype=np.int64)
        return lookup.table_entries(behind, self.weight(behind), lookup.MAX_DECIMALS)

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        return super().explaining_figures(table) | {"points": self.totals(table).max(axis=1)}

    def point_columns(self, points: Sequence[Sequence[float]]) -> dict[str, list[float]]:
        return {f"points_{label}": [row[index] for row in points] for index, label in enumerate(self.classes)}

    def bin_columns(self) -> dict[str, Any]:
        """Give the class that each bin speaks for, with its share and its points."""
        rules = zip(self.rules, self.label_indices(), strict=True)
        return {
            "outcome": [rule.training_precision for rule in self.rules],
            "points": [(rule.slope or rule).points[index] for rule, index in rules],
            "label": [rule.label for rule in self.rules],
        }

    def constants(self) -> dict[str, Any]:
        starts = zip(self.classes, self.default.points, strict=True)
        return {f"start_{label}": start for label, start in starts} | {"points_to_double": self.doubling}

    def tables(self) -> dict[str, pd.DataFrame]:
        headings = ["Points behind the leader", "Weight"]
        return {lookup.TITLE: pd.DataFrame(self.weight_table().items(), columns=headings)}

    def suits_classes(self) -> bool:
        return bool(self.classes)

    def n_totals(self) -> int:
        return len(self.classes)

    def points_text(self, points: Sequence[float], with_zeros: bool = False) -> str:
        pairs = zip(points, self.classes, strict=True)
        shown = (pair for pair in pairs if pair[0] or with_zeros or not any(points))
        return ", ".join(f"{amount:+.0f} for {value_text(label)}" for amount, label in shown)

    def points_cells(self, points: Sequence[float]) -> Cells:
        pairs = zip(points, self.classes, strict=True)
        return {f"for {value_text(label)}": f"{amount:+.0f}" for amount, label in pairs}

    def start_text(self) -> str:
        return self.points_text(self.default.points, with_zeros=True)  # it names all classes

    def evidence_cells(self, index: int) -> Cells:
        rule = self.rules[index]
        return precision_cells(rule, prefix=f"{value_text(rule.label)} ")

    def closing_lines(self) -> list[Line]:
        return super().closing_lines() + lookup.lookup_lines(
            "Points behind the leader: weight", self.weight_table()
        )

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        with printed.at(lines["score"].line):
            if len(lines["score"].rest) != 1:
                raise ValueError(HEADING_SHAPE)
            printed.name_target(lines["score"].rest)
            labels = of_one_type([token.value() for token in split_punctuation(lines["start"].rest)[2::4]])
            if not labels:
                raise ValueError("the line START names no class")
        return {"classes": tuple(sorted(set(labels)))}

    @classmethod
    def read_points(cls, tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[float, ...]:
        return points_by_class(tokens, classes)

    def label_of(self, points: Sequence[float]) -> Value | None:
        return self.classes[int(np.argmax(points))]
