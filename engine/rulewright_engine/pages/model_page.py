"""The report on a model, for a reader who knows the business and not the method."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulewright.components import describe
from rulewright.data import Dataset, Table
from rulewright.data.targets import one_a_row
from rulewright.errors import DataError
from rulewright.estimator.inputs import given_values, read_observed
from rulewright.models import Model
from rulewright.outcomes import Fit, outcome_for_data, outcome_of
from rulewright.report import Block, Code, Grid, Heading, Report, Text
from rulewright.runtime.files import PathLike
from rulewright_engine.evaluation.validation import Validation
from rulewright_engine.pages.html import NotebookReport, write_report
from rulewright_engine.pages.results import Results, score_rows
from rulewright_engine.reporting.overview import note_blocks
from rulewright_engine.reporting.rule_tables import rule_table_blocks
from rulewright_engine.reporting.words import introduce
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.scorecards.report import scorecard_blocks

_WITHOUT_ROWS = (
    "This page shows the rules, with the evidence that the model holds. To see how well they work together, make it "
    "again with labelled cases."
)


def report_model(
    model: Model, path: PathLike | None, X: Any, force: bool, by_row: Mapping[str, Any]
) -> NotebookReport | None:
    """Write the report, or give it for a notebook. `by_row` holds `y` and the other arguments with a value a row."""
    given = {argument: values for argument, values in by_row.items() if values is not None}
    if X is not None:
        report = results_report(_results_on(model.for_data(X), X, force, given), settings_of(model))
    elif given:
        raise DataError(f"{next(iter(given))} describes rows, so give those as X too.")
    else:
        report = _report_without_rows(model)
    return deliver(report, path)


def deliver(report: Report, path: PathLike | None) -> NotebookReport | None:
    """Write a report, or give it for a notebook if there is no path."""
    if path is None:
        return NotebookReport(report)
    write_report(path, report)
    return None


def results_report(results: Results, settings: Mapping[str, Any], warnings: Sequence[str] = ()) -> Report:
    """Put together what the outcome kind says of a model and its measures, with the warnings and the settings."""
    model = results.model
    validation = results.validation
    evaluation = validation.evaluation
    dataset = results.dataset
    if not validation.in_engine:
        dataset = dataset.take(evaluation.delivered.is_counted)
    fit = Fit(model, dataset, results.refits, validation.n_rows)
    notes = list(dict.fromkeys([*warnings, *(model.notes if model else ())]))
    pointer = ["Please read the notes at the end."] if notes else []
    summary, detail = evaluation.report(fit)
    on_past_cases = evaluation.training_blocks(fit) + results.model_tables
    on_unseen_cases = detail + results.refit_tables
    if not validation.folds:
        on_past_cases += detail
        on_unseen_cases = []
    figures = Code("Figures for the analyst", "\n".join(results.lines()), folded=True)
    sections = {
        "In short": [*summary, Text(" ".join([_how_tested(validation, model), *results.caveats, *pointer]))],
        "The rules": _rule_blocks(fit),
        "How well it works on the past cases": on_past_cases,
        "How well refits work on cases that they did not see": on_unseen_cases,
        "Notes and settings": [*_closing_blocks(model, notes, settings), figures],
    }
    return _report(fit, sections)


def _report_without_rows(model: Model) -> Report:
    no_cells = Table(model.attributes, np.empty((0, len(model.attributes))))
    fit = Fit(model, Dataset("", no_cells, model.target, model.classes, np.empty(0)))
    sections: dict[str, list[Block]] = {
        "In short": [Text(f"{introduce(fit, model.target)} {_WITHOUT_ROWS}")],
        "The rules": _rule_blocks(fit),
        "Notes and settings": _closing_blocks(model, model.notes, settings_of(model)),
    }
    return _report(fit, sections)


def settings_of(model: Model) -> dict[str, Any]:
    """Give the learner that made a model, and its parameters."""
    return {"learner": model.learner, **model.parameters}


def _results_on(model: Model, X: Any, force: bool, by_row: dict[str, Any]) -> Results:
    cells = model.checked_cells(X, force)
    y = given_values(X, by_row.pop("y", model.target), "y")
    weights = by_row.pop("sample_weight", None)
    segments = given_values(X, by_row.pop("by", None), "by")
    if segments is not None:
        segments = pd.Series(
            one_a_row(segments, len(cells), "by"), name=getattr(segments, "name", None) or "group"
        )
    observed = outcome_of(model.predictor).read_target(
        model.predictor, read_observed(model, X, y, weights, by_row)
    )
    return score_rows(model, cells, observed, weights is not None, segments)


def _report(fit: Fit, sections: Mapping[str, Sequence[Block]]) -> Report:
    blocks: list[Block] = []
    for heading, section in sections.items():
        if section:
            blocks += [Heading(heading), *section]
    dataset = fit.dataset
    outcome = outcome_of(fit.model.predictor) if fit.model else outcome_for_data(dataset)
    source = f" in {dataset.name}" if dataset.name else ""
    return Report(outcome.report_title.format(dataset.target) + source, blocks)


def _rule_blocks(fit: Fit) -> list[Block]:
    """Give the outcome kind's section on the rules, or else the usual one."""
    model = fit.model
    if model is None:
        return []
    usual_blocks = scorecard_blocks if isinstance(model.predictor, Scorecard) else rule_table_blocks
    return outcome_of(model.predictor).rule_blocks(model, fit) or usual_blocks(model, fit)


def _closing_blocks(model: Model | None, notes: Sequence[str], settings: Mapping[str, Any]) -> list[Block]:
    rows = [(name, "not set" if value is None else describe(value)) for name, value in settings.items()]
    blocks = note_blocks(notes) or [Text("There are no notes or warnings.")]
    blocks.append(Grid("", pd.DataFrame(rows, columns=["Setting", "Value"])))
    if model:
        blocks.append(Code("The rules as a model file", str(model), folded=True))
    return blocks


def _how_tested(validation: Validation, model: Model | None) -> str:
    if validation.in_engine:
        return f"{validation.title}. {validation.in_engine}"
    if validation.dataset is None:
        text = "These figures show what to expect only if the rules were learned on other cases than these."
        if model and model.predictor.is_recounted:
            text += " Each rule's figures below were counted anew on these cases."
        return text
    if not validation.folds:
        return (
            "These figures are from the cases that the rules were learned on, so new cases will look worse."
        )
    is_timed = validation.dataset.times is not None
    how_often = "once" if validation.folds == 1 else f"{validation.folds} times"
    return (
        "Past cases flatter the rules that were learned on them. The test of what new cases will show uses refits: "
        f"rules were learned again on part of the cases, {how_often}, and tested on "
        f"{'a later period' if is_timed else 'the others'}. A refit's rules can differ from this model's."
    )
