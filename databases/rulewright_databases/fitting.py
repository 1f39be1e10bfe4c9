"""A fit on a large relation: a sample to search, and then the rules' evidence from all rows."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Dataset, Value
from rulewright.errors import ConfigError, DataError, RulewrightWarning, first_few, warn
from rulewright.models import Model, Predictor, Rule
from rulewright.outcomes import outcome_of
from rulewright_databases.between_groups import across_groups
from rulewright_databases.columns import ModelColumns
from rulewright_databases.counting import Counter
from rulewright_databases.files import file_options
from rulewright_databases.groups import HELD_OUT, LABEL, Groups
from rulewright_databases.relation import Relation
from rulewright_databases.sampling import Holdout, Strata, draw_for_fit, find_holdout
from rulewright_databases.scoring import CountedRows, dependence_in_all, of_sample, without_row_numbers
from rulewright_engine.evaluation.fitting import fit_dataset
from rulewright_engine.monitoring.significance import TOO_FEW_ROWS
from rulewright_engine.pages.results import Results
from rulewright_engine.profiles import profile_numbers
from rulewright_engine.rows.observations import ROW_NOTES
from rulewright_formats.names import inputs_by_option
from rulewright_formats.opening import read_whole
from rulewright_formats.reading import Reading
from rulewright_formats.roles import assign_roles
from rulewright_formats.training import read_dataset


@attrs.frozen(eq=False)
class TrainingSample:
    """The rows to search, and what it takes to count a model of them on all rows.

    Attributes
    ----------
    relation : Relation
        All rows.
    options : mapping
        The options of `read_dataset`.
    dataset : Dataset
        The rows to search. Each has the weight of all that it stands for.
    searched, held_out : Table of Arrow
        The same rows as they were fetched, and as many that are held out.
    holdout : Holdout or None
        With groups or times, which rows are held out. Without, all are that were not searched.
    n_rows : float
        The number of all rows.
    group : str or None
        The column of any groups.
    """

    relation: Relation
    options: Mapping[str, Any]
    dataset: Dataset
    searched: pa.Table
    held_out: pa.Table
    holdout: Holdout | None
    n_rows: float
    group: str | None

    @classmethod
    def draw(cls, relation: Relation, options: Mapping[str, Any]) -> Self:
        """Have the engine draw the samples, and read the one to search with these options of `read_dataset`."""
        reading = Reading(relation.name, **file_options(options, relation.some_rows(relation.head)))
        roles = assign_roles(read_whole(reading), reading, defaultdict(lambda: None, options))
        names = {role: relation.columns[position] for role, position in roles.by_role.items()}
        flags = [
            names[role] for role, each in inputs_by_option().items() if role in names and each.type == "flag"
        ]
        strata = Strata.count(relation, names["target"], flags)
        holdout = find_holdout(
            relation, names["target"], strata, names.get("group"), names.get("time"), flags
        )

        used = sorted({*roles.attributes, *roles.by_role.values()})
        columns = [relation.columns[position] for position in used]
        searched, held_out = draw_for_fit(relation, columns, names["target"], strata, holdout)
        ignored = [name for name in relation.columns if name not in columns]
        chosen = {"target": names["target"], "ignore": ignored}
        chosen |= file_options(options, relation.some_rows(searched))
        dataset = read_dataset(f"a sample of {relation.name}", **{**options, **chosen})
        dataset = attrs.evolve(
            dataset,
            name=relation.name,
            reading={**relation.remembered, **dataset.reading},
            warnings=(*reading.warnings, *dataset.warnings),
            lines=None,
        )
        return cls(
            relation, options, dataset, searched, held_out, holdout, strata.sizes.sum(), names.get("group")
        )

    def fit(self, learner: Any) -> Any:
        """Fit a learner to `dataset`. An error says that it is about a sample, whose rows have no numbers."""
        try:
            with without_row_numbers():
                return fit_dataset(learner, self.dataset)
        except ConfigError as error:  # such as a pinned rule's category, which may be too rare to be drawn
            raise ConfigError(f"In a sample of {len(self.dataset):,} rows: {error}", error.keys) from None

    def finish(self, learner: Any, positive: Value | None = None) -> Results:
        """Give a learner that was fitted to `dataset` the evidence of all rows. Measure it on those held out."""
        model: Model = learner.model_
        outcome = outcome_of(model.predictor)
        if not outcome.counts_in_engine:
            raise DataError(f"A {model.predictor.noun} needs all rows in memory. Select fewer rows.")
        columns = ModelColumns(self.relation, model, self.options, self.options.get("by"))
        # The searched rows gave the same warnings.
        with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
            sample = columns.read(self.held_out)
        everything, held_out = self._count(Counter(columns, self.searched.schema, sample, self.n_rows))
        if model.classes:
            labels = sample.observed.y
            known_labels = np.where(pd.Index(labels).isin(model.classes), labels, None)
            sample = attrs.evolve(sample, observed=attrs.evolve(sample.observed, y=known_labels))
        weights = np.asarray(self.dataset.weights)
        sample_weight = weights @ weights / weights.sum()
        dependence = dependence_in_all(model.row_weight / sample_weight, len(weights) / everything.n_rows)
        counted, tested = (
            CountedRows.of(model, groups, sample, dependence) for groups in (everything, held_out)
        )
        table = model.table(sample.cells)
        with of_sample(len(table)):
            on_all, on_held_out = [
                outcome.recount(model.predictor, table, rows.observed).predictor for rows in (counted, tested)
            ]
        to_expect = self._across_groups(on_held_out, on_all, columns)
        predictor = counted.with_bands(learner.with_counted_evidence(on_all, to_expect))

        uses_holdout = bool(_rule_names(model.predictor, predictor, _has_new_interval))
        source = f"the {held_out.n_rows:,} that were held out{self._which_held_out()}"
        sizes = (
            f"The search read {len(self.dataset):,} rows, and the rules were counted on all {everything.n_rows:,}. "
            f"What is expected of them comes from {source if uses_holdout else 'the searched rows'}."
        )
        # The sample's weights are no news to the user, and nor are its numbers of rows.
        notes = [note for note in model.notes if not re.match(ROW_NOTES, note)]
        if dependence > 2:
            notes.append(
                "Many rows are copies, or are like others of their group, so they are worth about "
                f"{everything.n_rows / dependence:,.0f} independent ones."
            )
        if uses_holdout and (differing := _rule_names(on_held_out, to_expect, _has_new_interval)):
            notes.append(
                f"The groups differ in {differing}. What is expected there allows for that, and so is less "
                "certain than the number of rows suggests."
            )
        if changed := _rule_names(model.predictor, to_expect, _are_far_apart):
            notes.append(f"On the held-out rows, {changed} did quite otherwise than on the searched ones.")
            warn(notes[-1])
        profiled = {"rows": float(weights.sum() / max(model.row_weight, sample_weight))}
        learner.model_ = attrs.evolve(
            model,
            predictor=predictor,
            notes=(sizes, *notes),
            rows=counted.total_weight,
            row_weight=counted.row_weight,
            score=profile_numbers(predictor.scores(model.table(self.dataset.table)), weights),
            schema={name: profile.model_copy(update=profiled) for name, profile in model.schema.items()},
        )
        title = f"This model, on rows that were held out{self._which_held_out()}"
        return tested.measure(learner.model_, title, self.relation.name, positive)

    def _across_groups(self, on_held_out: Predictor, on_all: Predictor, columns: ModelColumns) -> Predictor:
        if not (self.group and self.holdout):
            return on_held_out
        rows = pa.concat_tables([self.searched, self.held_out])
        share = self.holdout.held_out_share
        is_by_time = self.dataset.times is not None
        with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
            return across_groups(on_held_out, on_all, columns, rows, self.group, share, is_by_time)

    def _count(self, counter: Counter) -> tuple[Groups, Groups]:
        """Sum up all rows that have a label, and those of them that are held out."""
        model = counter.columns.model
        groups = counter.count(self.holdout.is_held_out if self.holdout else None)
        everything = _with_known_labels(groups)
        labelled = groups.labelled
        if n_unlabelled := groups.n_rows - labelled.n_rows:
            warn(f"{self.relation.name}: {n_unlabelled:,} row(s) have no label and are left out.")
        if n_unknown := labelled.n_rows - everything.n_rows:
            unknown = first_few(sorted(set(labelled.keys[LABEL]) - set(model.classes), key=str))
            complaint = f"{self.relation.name}: {n_unknown:,} row(s) have a class that no searched row has: {unknown}."
            if n_unknown >= TOO_FEW_ROWS:
                raise DataError(f"{complaint} Select other rows, or fit without groups and times.")
            warn(f"{complaint} They are left out.")
        if self.holdout:
            held_out = everything.where(everything.keys[HELD_OUT].to_numpy() == 1)
        else:
            held_out = everything.without(_with_known_labels(counter.count_fetched(self.searched)))
        if rate := model.parameters.get("base_rate"):
            return _at_base_rate(everything, rate), _at_base_rate(held_out, rate)
        return everything, held_out

    def _which_held_out(self) -> str:
        if self.dataset.times is not None:
            return ": the latest of some groups" if self.group else ": the latest"
        return ": those of some groups" if self.group else ""


def _rule_names(first: Predictor, second: Predictor, is_named: Callable[[Rule, Rule], bool]) -> str:
    """Name the rules whose two versions pass a test."""
    names = []
    for index, (before, after) in enumerate(zip(first.listed_rules(), second.listed_rules(), strict=True)):
        if is_named(before, after):
            names.append(f"rule {index}" if before.conditions else "the default")
    return ", ".join(names)


def _has_new_interval(before: Rule, after: Rule) -> bool:
    return not np.allclose(before.interval, after.interval, rtol=1e-9, atol=0, equal_nan=True)


def _are_far_apart(before: Rule, after: Rule) -> bool:
    """Tell whether two estimates are further apart than their two intervals are wide."""
    return bool(abs(after.expected - before.expected) > np.ptp(before.interval) + np.ptp(after.interval))


def _with_known_labels(groups: Groups) -> Groups:
    classes = groups.predictor.classes
    return groups.where(groups.keys[LABEL].isin(classes).to_numpy()) if classes else groups.labelled


def _at_base_rate(groups: Groups, rate: float) -> Groups:
    """Weight the classes so that the positive one has this share."""
    is_positive = (groups.keys[LABEL] == groups.predictor.positive).to_numpy()
    share = np.average(is_positive, weights=groups.weights)
    return groups.weighted(np.where(is_positive, rate / share, (1 - rate) / (1 - share)))
