"""Writes the query that sums up all rows of a relation for a model, and reads its result."""

from contextlib import closing
from functools import cached_property
from itertools import product
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Floats
from rulewright.data.targets import class_codes
from rulewright.errors import DataError
from rulewright.models import FirstMatch, Sum
from rulewright.models.formulas import Formula, Named, call
from rulewright_databases.cells import EXTRA_COLUMN, SqlCells
from rulewright_databases.connections import DuckDB
from rulewright_databases.groups import HELD_OUT, LABEL, RULES, RULES_A_KEY, SEGMENT, TARGET, Groups
from rulewright_databases.settings import SETTINGS
from rulewright_databases.verification import verify
from rulewright_engine.rows.arms import has_arms
from rulewright_formats.messages import option
from rulewright_formats.names import Expected, inputs_by_option
from rulewright_formats.parts import Fetched, Part, typed_column
from rulewright_formats.prediction import read_for_model
from rulewright_formats.totals import has_grand_total

# An effect is no function of means, so in an experiment a number such as the propensity is a key, to so many decimals.
_DECIMALS_OF_KEY = 3
_GROUP = "rulewright_group"


@attrs.frozen(eq=False, slots=False)
class Counter(SqlCells):
    """Counts a model's rules in the engine of a relation.

    Attributes
    ----------
    n_rows : float
        About how many rows the relation has.
    """

    n_rows: float

    def count(self, is_held_out: str | None = None) -> Groups:
        """Sum up all rows. `is_held_out` is the SQL of a test that is to be a further key."""
        verify(self, self.n_rows)
        return self._count(is_held_out)

    def count_fetched(self, rows: pa.Table) -> Groups:
        """Sum up some rows that were fetched, in just the same way."""
        relation = self.columns.relation
        with closing(DuckDB(relation.name)) as connection:
            connection.register("fetched", rows)
            relation = attrs.evolve(relation, connection=connection, source="fetched", template=None)
            columns = attrs.evolve(self.columns, relation=relation)
            return attrs.evolve(self, columns=columns, schema=rows.schema)._count(None)

    def _count(self, is_held_out: str | None) -> Groups:
        relation = self.columns.relation
        plain_keys = self._plain_keys(is_held_out)
        rule_keys, indicators = self._rule_formulas()
        query = self.query(*rule_keys.values(), *indicators)
        numbers = {role: query.translate(cell) for role, cell in self.numbers.items()}

        keys = {name: EXTRA_COLUMN.format(position) for position, name in enumerate(plain_keys)}
        keys |= {name: query.translate(formula) for name, formula in rule_keys.items()}
        # A missing or negative number gets a group of its own, in which the reader of files can object to it.
        for role, number in numbers.items():
            rounded = f"FLOOR({number} * 1e{_DECIMALS_OF_KEY} + 0.5)"
            keys[f"key of {role}"] = rounded if role in self._rounded else f"SIGN({number})"
        # The reader gets a group's least number as an example of them all.
        examples = {role: f"MIN({number})" for role, number in numbers.items()}
        # These show whether a row is the total of the others.
        largest = {f"largest {role}": f"MAX(ABS({number}))" for role, number in numbers.items()}
        plain_sums = {f"sum of {role}": f"SUM({number})" for role, number in numbers.items()}
        named = keys | examples | largest | plain_sums
        sums = self._sums(numbers, list(map(query.translate, indicators)))

        sql = self.select(query, [*named.values(), *sums], list(plain_keys.values()))
        if keys:
            sql += " GROUP BY " + ", ".join(str(position + 1) for position in range(len(keys)))
        sql += f" LIMIT {SETTINGS.max_groups + 1}"
        result = relation.connection.fetch(sql, "Counting the rules", in_order=False)
        if len(result) > SETTINGS.max_groups:
            raise DataError(
                f"{relation.name}: the rows fall into more than the limit of {SETTINGS.max_groups:,} groups. The "
                "target, or the column of --by, has too many different values."
            )
        arrays = iter(result.columns)
        by_name = {name: next(arrays) for name in named}
        totals = np.column_stack([array.cast(pa.float64()).fill_null(0) for array in arrays])
        if not np.isfinite(totals).all():
            raise DataError(
                f"{relation.name}: the target, the weight or a per-row input is infinite somewhere."
            )
        if not self.columns.options.get("all_rows"):
            self._refuse_totals(by_name, sizes=totals[:, 0])
        return self._as_groups(by_name, totals, 1 + len(indicators))

    def _refuse_totals(self, arrays: dict[str, Any], sizes: Floats) -> None:
        """Raise an error if a row is a total, which would weigh as much as all the others."""
        for role in self.numbers:
            largest, sums = (
                np.asarray(arrays[f"{figure} {role}"].cast(pa.float64()).fill_null(0))
                for figure in ("largest", "sum of")
            )
            if has_grand_total(largest, sums, sizes):
                raise DataError(
                    f"{self.columns.relation.name}: the row in which {self.columns.roles[role]!r} is "
                    f"{largest.max():.15g} is the total of the others. Select the rows without it and without any "
                    f"subtotals, or if it is data, set {option('all_rows')}."
                )

    @cached_property
    def _rounded(self) -> list[str]:
        """The numeric inputs that are keys."""
        inputs = {role: each for role, each in inputs_by_option().items() if role in self.columns.roles}
        is_experiment = has_arms(inputs.values())
        return [role for role in inputs if is_experiment and role in self.numbers]

    @cached_property
    def _centres(self) -> dict[str, float]:
        """The `Groups.centres`, by role. Squares of a target that is far from 0 would lose its variance."""
        centres = {role: 0.0 for role in self.numbers if role not in ("weight", *self._rounded)}
        if TARGET in centres:
            median = pd.Series(self.sample.observed.y, dtype=float).median()
            centres[TARGET] = float(np.nan_to_num(median))
        return centres

    def _plain_keys(self, is_held_out: str | None) -> dict[str, str]:
        """Give the SQL of the keys that need no cleaning: the label, the flags, the segment and the holdout."""
        columns = self.columns
        names = {role: name for role, name in columns.roles.items() if role not in self.numbers}
        if columns.by:
            names[SEGMENT] = str(columns.find(columns.by))
        keys = {role: columns.relation.exact(name, self.schema) for role, name in names.items()}
        if is_held_out:
            keys[HELD_OUT] = f"CASE WHEN {is_held_out} THEN 1 ELSE 0 END"
        return keys

    def _rule_formulas(self) -> tuple[dict[str, Formula], list[Formula]]:
        """Give the keys that tell what the rules make of a row, and for a scorecard each rule's indicator."""
        predictor = self.model.predictor
        tests = self.tests
        if isinstance(predictor, FirstMatch):
            if predictor.coverage.is_partition:
                return {RULES: self.model.expression("rule", tests=tests)}, []
            bits = [call("cases", test, 1 << index % RULES_A_KEY, 0) for index, test in enumerate(tests)]
            keys: dict[str, Formula] = {
                f"{RULES} from {start}": call("+", 0, *bits[start : start + RULES_A_KEY])
                for start in range(0, len(bits), RULES_A_KEY)
            }
            return keys, []
        # Doubles are exact for any count, and quicker to sum than integers, which are checked for overflow.
        indicators: dict[Formula, Formula] = {
            test: Named(f"rule{index}", call("cases", test, 1.0, 0.0)) for index, test in enumerate(tests)
        }
        by_rule = [indicators[test] for test in tests]
        if not (predictor.classes and isinstance(predictor, Sum) and len(predictor.terms.start) == 1):
            return {}, by_rule
        addends: list[Any] = list(predictor.addend_formulas(tests, 0))
        for index, addend in enumerate(addends):
            test, points, _ = addend.arguments
            if isinstance(points, int):  # this is quicker than to test the rule again
                addends[index] = call("*", indicators[test], points)
        return {RULES: call("+", int(predictor.terms.start[0]), *addends)}, by_rule

    def _sums(self, numbers: dict[str, str], indicators: list[str]) -> list[str]:
        """Write a group's `Groups.sizes`, and then its `Groups.moments`, from the SQL of the numbers and the rules."""
        dialect = self.columns.relation.connection.dialect
        weight = numbers.get("weight", "1")
        variables = [
            f"({numbers[role]} - ({dialect.literal(centre)}))" if centre else numbers[role]
            for role, centre in self._centres.items()
        ]
        moments = [(), *zip(variables), *product(variables, repeat=2)]
        terms: list[tuple[str, ...]] = [(), (weight, weight)]
        terms += [(indicator, weight, *moment) for indicator in ("1", *indicators) for moment in moments]
        products = [" * ".join(factor for factor in term if factor != "1") for term in terms]
        return [dialect.double(f"SUM({term})" if term else "COUNT(*)") for term in products]

    def _as_groups(self, arrays: dict[str, Any], totals: Floats, n_sets: int) -> Groups:
        """Read the labels and the inputs of the groups as those of a file's rows, which leaves out any further arms."""
        relation = self.columns.relation
        model = self.model
        cells = {name: arrays[role] for role, name in self.columns.roles.items()}
        cells[_GROUP] = pa.array(range(len(totals)))
        columns = [
            typed_column(name, array.type, relation.connection.has_types) for name, array in cells.items()
        ]
        part = Part(columns, list(cells.values()), np.full(len(totals), None))
        expected = Expected((), (), model.target, model.classes, model.reading, [_GROUP])
        rows = read_for_model(relation.name, expected, format=Fetched(lambda _: iter([part])), all_rows=True)
        kept = rows.kept[_GROUP].to_numpy(np.int64)

        names = {role: row_input.name for role, row_input in inputs_by_option().items()}
        centres = {names.get(role, role): centre for role, centre in self._centres.items()}
        inputs = {name: values for name, values in rows.inputs.items() if name not in centres}
        for role in self._rounded:  # a chance stays above 0 and below 1
            margin = 0.1 ** (_DECIMALS_OF_KEY + 1)
            inputs[names[role]] = inputs[names[role]].round(_DECIMALS_OF_KEY).clip(margin, 1 - margin)

        labels: Any = np.full(len(kept), None) if rows.labels is None else rows.labels
        if model.classes:  # a word such as NA is no label
            labels = np.where(class_codes(labels, model.classes)[0] < 0, None, labels)
        labels = np.sign(labels) if TARGET in centres else pd.Series(labels, dtype=labels.dtype)
        keys = pd.DataFrame({LABEL: labels} | inputs)
        for name, array in arrays.items():
            if name.startswith((RULES, SEGMENT, HELD_OUT)):
                keys[name] = pd.Series(
                    array.take(kept).to_pylist(), dtype=object if name == SEGMENT else np.int64
                )
        moments = np.stack(np.hsplit(totals[kept, 2:], n_sets), axis=1)
        return Groups(model.predictor, keys, totals[kept, :2], moments, centres, list(inputs))
