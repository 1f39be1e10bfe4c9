"""Writes the query that sums up all rows of a relation for a model, and reads its result."""

from contextlib import closing
from functools import cached_property
from itertools import product
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Attribute, Floats
from rulewright.data.columns import codes_for_missing, numbers_among
from rulewright.data.targets import class_codes
from rulewright.errors import DataError
from rulewright.models import FirstMatch, Model, Sum
from rulewright.models.formulas import Call, Formula, Named, Number, call
from rulewright_databases.columns import ModelColumns
from rulewright_databases.connections import DuckDB
from rulewright_databases.files import file_options
from rulewright_databases.groups import HELD_OUT, LABEL, RULES, RULES_A_KEY, SEGMENT, TARGET, Groups
from rulewright_databases.model_rows import ModelRows
from rulewright_databases.settings import SETTINGS
from rulewright_engine.rows.arms import ArmInput
from rulewright_exports.sql.categories import category_tests
from rulewright_exports.sql.query import Query
from rulewright_formats.names import Expected, inputs_by_option
from rulewright_formats.options import as_names
from rulewright_formats.parts import Fetched, Part, holds_text, typed_column
from rulewright_formats.prediction import read_for_model
from rulewright_formats.row_values import numeric_roles

# An effect is no function of means, so in an experiment a number such as the propensity is a key, to so many decimals.
_DECIMALS_OF_KEY = 3
_GROUP = "rulewright_group"


@attrs.frozen(eq=False, slots=False)
class Counter:
    """Counts a model's rules in the engine of a relation.

    Attributes
    ----------
    columns : ModelColumns
        The model, the relation, and which of its columns are needed.
    schema : Schema
        The types that those have in a sample.
    sample : ModelRows
        That sample, as it was read.
    n_rows : float
        About how many rows the relation has.
    """

    columns: ModelColumns
    schema: pa.Schema
    sample: ModelRows
    n_rows: float

    def count(self, is_held_out: str | None = None) -> Groups:
        """Sum up all rows. `is_held_out` is the SQL of a test that is to be a further key."""
        self._verify()
        return self._count(is_held_out)

    def count_fetched(self, rows: pa.Table) -> Groups:
        """Sum up some rows that were fetched, in just the same way."""
        relation = self.columns.relation
        with closing(DuckDB(relation.name)) as connection:
            connection.register("fetched", rows)
            relation = attrs.evolve(relation, connection=connection, source="fetched", template=None)
            return attrs.evolve(
                self, columns=attrs.evolve(self.columns, relation=relation), schema=rows.schema
            )._count(None)

    def _count(self, is_held_out: str | None) -> Groups:
        relation = self.columns.relation
        dialect = relation.connection.dialect
        plain_keys = {
            name: relation.exact(self.columns.roles[name], self.schema)
            for name in self.columns.roles
            if name not in self._numbers
        }
        if self.columns.by:
            plain_keys[SEGMENT] = relation.exact(str(self.columns.find(self.columns.by)), self.schema)
        if is_held_out:
            plain_keys[HELD_OUT] = f"CASE WHEN {is_held_out} THEN 1 ELSE 0 END"
        rule_keys, indicators = self._rule_formulas()
        query = self._query([*rule_keys.values(), *indicators, *self._numbers.values()])
        numbers = {role: query.translate(cell) for role, cell in self._numbers.items()}

        # A missing or negative number gets a group of its own, in which the reader of files can object to it.
        keys = {name: f"rulewright_key{index}" for index, name in enumerate(plain_keys)}
        keys |= {name: query.translate(formula) for name, formula in rule_keys.items()}
        for role, number in numbers.items():
            is_key = role in self._rounded
            keys[f"key of {role}"] = (
                f"FLOOR({number} * 1e{_DECIMALS_OF_KEY} + 0.5)" if is_key else f"SIGN({number})"
            )
        weight = numbers.get("weight", "1")
        variables = {role: numbers[role] for role in numbers if role not in ("weight", *self._rounded)}
        centres = dict.fromkeys(variables, 0.0)
        if TARGET in variables:
            centre = centres[TARGET] = float(
                np.nan_to_num(pd.Series(self.sample.observed.y, dtype=float).median())
            )
            variables[TARGET] = f"({variables[TARGET]} - ({dialect.literal(centre)}))"
        moments = [(), *zip(variables.values()), *product(variables.values(), repeat=2)]
        sets = ["1", *map(query.translate, indicators)]
        terms = [
            (),
            (weight, weight),
            *((one_set, weight, *moment) for one_set in sets for moment in moments),
        ]
        products = [" * ".join(factor for factor in term if factor != "1") for term in terms]
        selected = [
            *keys.values(),
            *(f"MIN({number})" for number in numbers.values()),
            *(dialect.double(f"SUM({term})" if term else "COUNT(*)") for term in products),
        ]
        layers, table = query.with_layers(self._base(list(plain_keys.values())))
        grouping = ", ".join(str(position + 1) for position in range(len(keys)))
        result = relation.connection.fetch(
            f"{layers}SELECT {_with_names(selected)} FROM {table}{grouping and ' GROUP BY '}{grouping} "
            f"LIMIT {SETTINGS.max_groups + 1}",
            "Counting the rules",
            in_order=False,
        )
        if len(result) > SETTINGS.max_groups:
            raise DataError(
                f"{relation.name}: the rows fall into more than the limit of {SETTINGS.max_groups:,} groups. The "
                "target, or the column of --by, has too many different values."
            )
        arrays = iter(result.columns)
        key_arrays = {name: next(arrays) for name in keys}
        least = {role: next(arrays) for role in numbers}
        totals = np.column_stack([array.cast(pa.float64()).fill_null(0) for array in arrays])
        return self._as_groups(key_arrays | least, totals, centres, len(moments))

    def _verify(self) -> None:
        """Raise an error if the engine reads some rows otherwise than `predict` does, as it would 1.234,5."""
        relation = self.columns.relation
        columns = self.columns.names
        tests = [call("cases", test, 1, 0) for test in category_tests(self._model_for_sql, self.sample.cells)]
        formulas = [*tests, *self._numbers.values()]
        query = self._query(formulas)
        selected = [
            *map(query.translate, formulas),
            *(f"rulewright_key{index}" for index in range(len(columns))),
        ]
        raw_cells = list(map(relation.connection.dialect.column, columns))
        measures = [self.columns.find(each.name) for each in self.columns.model.tested if not each.is_nominal]
        measures += [self.columns.roles[role] for role in self._numbers]
        which_rows = f" LIMIT {SETTINGS.trial_rows}"
        # Only numbers and dates that are stored as text are worth another pass over all rows.
        if any(holds_text(self.schema.field(name).type) for name in measures):
            which_rows = " " + relation.connection.random_filter.format(f"{SETTINGS.rows / self.n_rows:e}")
        layers, table = query.with_layers(self._base(raw_cells, which_rows))
        result = relation.connection.fetch(f"{layers}SELECT {_with_names(selected)} FROM {table}")
        fetched = relation.some_rows(pa.table(result.columns[len(formulas) :], columns))

        def read(attributes: Any) -> Any:
            expected = Expected(
                attributes, [each.name for each in attributes], None, remembered=self.columns.model.reading
            )
            return read_for_model(
                relation.name, expected, **file_options(self.columns.options, fetched)
            ).table

        ours = list(
            self.columns.model.predictor.bodies.mask(
                self.columns.model.table(read(self.columns.model.tested))
            )
        )
        ours += [read([Attribute(self.columns.roles[role])]).values[:, 0] for role in self._numbers]
        subjects = [f"rule {index}" for index in range(len(tests))] + [
            repr(self.columns.roles[role]) for role in self._numbers
        ]
        for subject, values, theirs in zip(subjects, ours, result.columns, strict=False):
            if not np.allclose(values, np.asarray(theirs.cast(pa.float64())), 1e-6, 0, equal_nan=True):
                raise DataError(
                    f"{relation.name}: the engine reads the cells of {subject} otherwise than rulewright does, and so "
                    "cannot count them. If numbers or dates are stored as text, convert them in a query."
                )

    @cached_property
    def _model_for_sql(self) -> Model:
        """The model, with the words for a missing value that this call adds."""
        missing = [
            *self.columns.model.reading.get("missing", ()),
            *as_names(self.columns.options.get("missing")),
        ]
        return attrs.evolve(self.columns.model, reading={**self.columns.model.reading, "missing": missing})

    @cached_property
    def _numbers(self) -> dict[str, Number]:
        """The cell of each role that holds numbers."""
        reading = self._model_for_sql.reading
        has_classes = self.columns.model.classes or reading.get("target_classes")
        return {
            role: Number(
                f"rulewright_{role}",
                "duration" if _is_duration(self.columns.relation.head[name].type) else "number",
                codes=numbers_among(codes_for_missing(reading["missing"], name)),
            )
            for role, name in self.columns.roles.items()
            if role in numeric_roles() or (role == TARGET and not has_classes)
        }

    @cached_property
    def _rounded(self) -> list[str]:
        """The numeric inputs that are keys."""
        inputs = {
            role: row_input for role, row_input in inputs_by_option().items() if role in self.columns.roles
        }
        is_experiment = any(isinstance(row_input, ArmInput) for row_input in inputs.values())
        return [role for role in inputs if is_experiment and role in self._numbers]

    def _rule_formulas(self) -> tuple[dict[str, Formula], list[Formula]]:
        """Give the keys that tell what the rules make of a row, and for a scorecard each rule's indicator."""
        model = self._model_for_sql
        predictor = model.predictor
        tests = category_tests(model, self.sample.cells)
        if isinstance(predictor, FirstMatch):
            if predictor.coverage.is_partition:
                return {RULES: model.expression("rule", tests=tests)}, []
            bits = [call("cases", test, 1 << index % RULES_A_KEY, 0) for index, test in enumerate(tests)]
            starts = range(0, len(bits), RULES_A_KEY)
            return {
                f"{RULES} from {start}": call("+", 0, *bits[start : start + RULES_A_KEY]) for start in starts
            }, []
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

    def _query(self, formulas: list[Formula]) -> Query:
        # Each is used twice, as far as the query knows, so that one with a name is computed once.
        uses = Call("and", (*formulas, *formulas))
        return Query([uses], self.columns.relation.connection.dialect, ())

    def _base(self, keys: list[str], which_rows: str = "") -> str:
        """Write a table of the tested columns under the model's names, of the numbers, and of these keys."""
        relation = self.columns.relation
        dialect = relation.connection.dialect
        selected = {f"rulewright_key{index}": key for index, key in enumerate(keys)}
        for attribute in self.columns.model.tested:
            name = str(self.columns.find(attribute.name))
            cell = (
                dialect.column(name)
                if attribute.is_nominal
                else relation.measure(name, attribute.is_date, self.schema)
            )
            selected[dialect.column(attribute.name)] = cell
        for role, number in self._numbers.items():
            selected[number.name] = relation.measure(self.columns.roles[role], False, self.schema)
        columns = ", ".join(f"{sql} AS {name}" for name, sql in selected.items()) or "1 AS one"
        return f"(SELECT {columns} FROM {relation.source}{which_rows}) AS rulewright_rows"

    def _as_groups(
        self, arrays: dict[str, Any], totals: Floats, centres: dict[str, float], n_moments: int
    ) -> Groups:
        """Read the labels and the inputs of the groups as those of a file's rows, which leaves out any further arms."""
        if not np.isfinite(totals).all():
            raise DataError(
                f"{self.columns.relation.name}: the target, the weight or a per-row input is infinite somewhere."
            )
        cells = {name: arrays[role] for role, name in self.columns.roles.items()} | {
            _GROUP: pa.array(range(len(totals)))
        }
        columns = [
            typed_column(name, array.type, self.columns.relation.connection.has_types)
            for name, array in cells.items()
        ]
        part = Part(columns, list(cells.values()), np.full(len(totals), None))
        model = self._model_for_sql
        expected = Expected((), (), model.target, model.classes, model.reading, [_GROUP])
        rows = read_for_model(self.columns.relation.name, expected, format=Fetched(lambda _: iter([part])))
        kept = rows.kept[_GROUP].to_numpy(np.int64)

        names = {role: row_input.name for role, row_input in inputs_by_option().items()}
        centres = {names.get(role, role): centre for role, centre in centres.items()}
        inputs = {name: values for name, values in rows.inputs.items() if name not in centres}
        for role in self._rounded:  # a chance stays above 0 and below 1
            margin = 0.1 ** (_DECIMALS_OF_KEY + 1)
            inputs[names[role]] = inputs[names[role]].round(_DECIMALS_OF_KEY).clip(margin, 1 - margin)
        labels: Any = np.full(len(kept), None) if rows.labels is None else rows.labels
        if model.classes:  # a word such as NA is no label
            labels = np.where(class_codes(labels, model.classes)[0] < 0, None, labels)
        keys = pd.DataFrame(
            {LABEL: np.sign(labels) if TARGET in centres else pd.Series(labels, dtype=labels.dtype)} | inputs
        )
        for name, array in arrays.items():
            if name.startswith((RULES, SEGMENT, HELD_OUT)):
                keys[name] = pd.Series(
                    array.take(kept).to_pylist(), dtype=object if name == SEGMENT else np.int64
                )
        moments = totals[kept, 2:].reshape(len(kept), -1, n_moments)
        return Groups(self.columns.model.predictor, keys, totals[kept, :2], moments, centres, list(inputs))


def _with_names(selected: list[str]) -> str:
    return ", ".join(f"{sql} AS result{index}" for index, sql in enumerate(selected))


def _is_duration(arrow_type: Any) -> bool:
    return bool(pa.types.is_duration(arrow_type) or pa.types.is_interval(arrow_type))
