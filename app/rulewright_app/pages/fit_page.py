"""The report on a fitted model, for a reader who knows the business and not the method."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.components import describe
from rulewright.data import Dataset
from rulewright.data.metrics import ClassScores, NumberScores
from rulewright.models import Model
from rulewright.models.printing import percent
from rulewright.report import Block, Code, Grid, Heading, Plot, Report, Text
from rulewright_app.pages import plots
from rulewright_app.pages.html import report_html
from rulewright_app.pages.rule_tables import rule_blocks
from rulewright_app.pages.words import amount, outcome_in_words, quoted
from rulewright_app.validation import Validation

_WORKLOADS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
_MAX_CLASSES, _MAX_CLASSES_CROSSED = 40, 6


@attrs.frozen(kw_only=True)
class Fit:
    """`model` is None for a learner that gives no rules. `settings` are by name."""

    model: Model | None
    dataset: Dataset
    validation: Validation
    settings: Mapping[str, Any]
    warnings: Sequence[str]
    #: What must be read with the figures.
    caveats: Sequence[str] = ()


def fit_page(fit: Fit) -> str:
    scores = fit.validation.scores
    summary, detail = (
        _for_classes(fit, scores) if isinstance(scores, ClassScores) else _for_numbers(fit, scores)
    )
    warnings = list(dict.fromkeys([*fit.warnings, *(fit.model.notes if fit.model else ())]))
    settings = pd.DataFrame([(k, _setting(v)) for k, v in fit.settings.items()], columns=["Setting", "Value"])
    pointer = ["Please read the notes at the end."] if warnings else []
    blocks = [
        Heading("In short"),
        *summary,
        Text(" ".join([_how_tested(fit.validation), *fit.caveats, *pointer])),
        *([Heading("The rules"), *rule_blocks(fit.model)] if fit.model else []),
        Heading("How well it works"),
        *detail,
        Heading("Warnings and settings"),
        *(map(Text, warnings) if warnings else [Text("The fit gave no warning.")]),
        Grid("", settings),
        Code(
            "Figures for the analyst",
            "\n".join(fit.validation.lines(fit.settings.get("weight"))),
            folded=True,
        ),
        *([Code("The rules as a model file", str(fit.model), folded=True)] if fit.model else []),
    ]
    return report_html(Report(f"Predicting {fit.dataset.target} in {fit.dataset.name}", blocks))


def _for_classes(fit: Fit, scores: ClassScores) -> tuple[list[Block], list[Block]]:
    target, tested = fit.dataset.target, fit.validation
    classes = [own for own in scores.by_class if own.support]
    focus = next(
        (own for own in classes if own.label == tested.positive), min(classes, key=lambda own: own.support)
    )
    commonest, total = max(classes, key=lambda own: own.support), sum(own.support for own in classes)
    outcome, index = outcome_in_words(target, focus.label), tested.classes.index(focus.label)
    share = float(np.average(fit.dataset.labels == index, weights=fit.dataset.weights))
    flagged = scores.confusion[:, index].sum() / total
    aim = f"whether {outcome}" if len(classes) <= 2 else f"which of {len(classes)} values {target} has"
    summary: list[Block] = [
        Text(f"{_subject(fit)} {aim}. {_source(fit)} In {percent(share)} of them {outcome}."),
        Text(
            f"In the test, the answer was right in {scores.accuracy:.1%} of cases. With no rules at all, "
            f"always answering that {outcome_in_words(target, commonest.label)} "
            f"would be right in {scores.majority:.1%}."
        ),
    ]
    if flagged:
        summary.append(
            Text(
                f"Of every 1,000 cases, {1000 * flagged:,.0f} are flagged with the answer that {outcome}, and "
                f"{1000 * flagged * focus.precision:,.0f} of those rightly. "
                f"That catches {percent(focus.recall)} of all such cases; "
                f"flagging as many at random would catch {percent(flagged)}."
            )
        )
    else:
        summary.append(Text(f"No case in the test got the answer that {outcome}."))
    detail: list[Block] = []
    if tested.probabilities is not None and len(classes) > 1:
        chances, happened = tested.probabilities[:, index], (tested.truths == index).astype(np.float64)
        curve = plots.gains_curve(chances, happened, tested.weights)
        summary.append(
            Text(
                f"Reviewing the tenth of all cases with the highest chance that {outcome} would catch "
                f"{percent(float(np.interp(0.1, *curve)))} of them, against 10% at random."
            )
        )
        caught = np.interp(_WORKLOADS, *curve)
        workloads = {
            "Cases reviewed, highest chance first": [f"{part:.0%}" for part in _WORKLOADS],
            "Caught": map(percent, caught),
            "Reviews that find one": map(percent, np.minimum(caught * focus.support / total / _WORKLOADS, 1)),
            "Against random": [f"{lift:.1f} times" for lift in caught / _WORKLOADS],
        }
        detail += [
            Grid(f"Finding the cases where {outcome}", pd.DataFrame(workloads)),
            Plot(
                "What each workload catches",
                plots.gains(curve, "Cases caught", (flagged, focus.recall) if flagged else None),
            ),
            Plot(
                "Do the stated chances come true?",
                plots.calibration(chances, happened, tested.weights, f"chance that {outcome}", True),
            ),
        ]
    return summary, [*detail, _by_class(scores, target)]


def _by_class(scores: ClassScores, target: str) -> Grid:
    labels, rows = [own.label for own in scores.by_class], []
    for own, answers in list(zip(scores.by_class, scores.confusion, strict=True))[:_MAX_CLASSES]:
        row = {"In truth": outcome_in_words(target, own.label), "Cases": amount(own.support)}
        if len(labels) <= _MAX_CLASSES_CROSSED:
            row |= {
                f"Answered {quoted(label)}": amount(count)
                for label, count in zip(labels, answers, strict=False)
            }
        row["Caught (recall)"] = percent(own.recall) or "-"
        rows.append(row | {"That answer is right (precision)": percent(own.precision) or "-"})
    return Grid("Right and wrong answers", pd.DataFrame(rows))


def _for_numbers(fit: Fit, scores: NumberScores) -> tuple[list[Block], list[Block]]:
    target, tested = fit.dataset.target, fit.validation
    mean = float(np.average(tested.truths, weights=tested.weights))
    usual = float(np.average(fit.dataset.labels, weights=fit.dataset.weights))
    plain_error = float(np.average(np.abs(tested.truths - mean), weights=tested.weights))
    explained = f" The estimates account for {max(scores.r2, 0):.0%} of the variation." * (scores.spread > 0)
    summary: list[Block] = [
        Text(f"{_subject(fit)} {target}. {_source(fit)} Their average {target} is {amount(usual)}."),
        Text(
            f"An estimate is off by {amount(scores.mae)} on average. With no rules at all, always giving the average "
            f"would be off by {amount(plain_error)}.{explained}"
        ),
    ]
    figure = plots.calibration(tested.predicted, tested.truths, tested.weights, target, shares=False)
    detail: list[Block] = [Plot("Do the estimates come true?", figure)]
    if tested.truths.min() >= 0 and mean > 0:
        curve = plots.gains_curve(tested.predicted, tested.truths, tested.weights)
        detail.append(Plot("What the highest estimates hold", plots.gains(curve, f"Share of all {target}")))
    return summary, detail


def _subject(fit: Fit) -> str:
    if fit.model is None:
        return "The model predicts"
    count = fit.model.predictor.size()[0]
    return {0: "No rule was found to predict", 1: "One rule predicts"}.get(count, f"{count:,} rules predict")


def _source(fit: Fit) -> str:
    weighted = "" if fit.dataset.weights is None else ", each counted by its weight"
    return f"The data has {len(fit.dataset):,} past cases{weighted}."


def _how_tested(validation: Validation) -> str:
    if not validation.folds:
        return (
            "These figures are from the cases that the rules were learned on, so new cases will look worse."
        )
    held_back = "a later period" if validation.by_time else "another part of the cases"
    how = "once more, and" if validation.folds == 1 else f"{validation.folds} times over, and each time"
    return f"These figures are from cases that the rules had not seen: rules were learned {how} tested on {held_back}."


def _setting(value: Any) -> str:
    return "not set" if value is None else describe(value)
