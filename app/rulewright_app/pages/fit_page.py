"""The report on a fitted model, for a reader who knows the business and not the method."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.components import describe
from rulewright.data import Dataset
from rulewright.data.metrics import ClassScores, NumberScores, SurvivalScores
from rulewright.data.survival import kaplan_meier
from rulewright.models import Model
from rulewright.models.links import Hazards
from rulewright.models.printing import percent
from rulewright.models.words import quoted
from rulewright.report import Block, Code, Grid, Heading, Plot, Report, Text
from rulewright_app.pages import plots
from rulewright_app.pages.delivered import flagged_share, rule_columns, workload
from rulewright_app.pages.html import report_html
from rulewright_app.pages.rule_tables import rule_blocks
from rulewright_app.pages.segments import base_rate, caught_within, gains_curve
from rulewright_app.pages.words import amount, outcome_in_words
from rulewright_app.validation import Validation

_WORKLOADS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
_COLUMN_HELP = {
    "When read alone": "A rule's other figures are for the cases that the rules above it leave. "
    "\u201cWhen read alone\u201d is for all past cases that fit it.",
    "Found again in refits": "\u201cFound again\u201d counts the refits, each on part of the cases, in which some rule "
    "picks out mostly the same cases. A rule that is seldom found again could as well have been another.",
}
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
    #: The folds' models.
    refits: Sequence[Model] = ()
    tables: Mapping[str, pd.DataFrame] = attrs.field(factory=dict)


def fit_page(fit: Fit) -> str:
    scores = fit.validation.scores
    if isinstance(scores, ClassScores):
        summary, detail = _for_classes(fit, scores)
    else:
        summary, detail = (
            _for_numbers(fit, scores) if isinstance(scores, NumberScores) else _for_times(fit, scores)
        )
    warnings = list(dict.fromkeys([*fit.warnings, *(fit.model.notes if fit.model else ())]))
    settings = pd.DataFrame([(k, _setting(v)) for k, v in fit.settings.items()], columns=["Setting", "Value"])
    pointer = ["Please read the notes at the end."] if warnings else []
    blocks = [
        Heading("In short"),
        *summary,
        Text(" ".join([_how_tested(fit.validation), *fit.caveats, *pointer])),
        *_rules(fit),
        Heading("How well it works"),
        *detail,
        *(Grid(*own) for own in fit.tables.items()),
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


def _rules(fit: Fit) -> list[Block]:
    if fit.model is None:
        return []
    more = rule_columns(fit.model, fit.dataset, fit.refits)
    helps = [text for heading, text in _COLUMN_HELP.items() if heading in more]
    return [Heading("The rules"), *rule_blocks(fit.model, more, " ".join(helps))]


def _for_classes(fit: Fit, scores: ClassScores) -> tuple[list[Block], list[Block]]:
    target, tested = fit.dataset.target, fit.validation
    classes, label = [own for own in scores.by_class if own.support], tested.rows.classes[tested.focus]
    commonest, outcome = max(classes, key=lambda own: own.support), outcome_in_words(target, label)
    share = float(np.average(fit.dataset.labels == tested.focus, weights=fit.dataset.weights))
    aim = f"whether {outcome}" if len(classes) <= 2 else f"which of {len(classes)} values {target} has"
    ranking = f" Gini is {2 * scores.auc - 1:.2f}, and KS {scores.ks:.2f}." * (
        len(classes) == 2 and scores.auc >= 0
    )
    summary: list[Block] = [
        Text(f"{_subject(fit)} {aim}. {_source(fit)} In {percent(share)} of them {outcome}."),
        Text(
            f"In the test, the answer was right in {scores.accuracy:.1%} of cases. With no rules at all, always "
            f"answering that {outcome_in_words(target, commonest.label)} would be right in "
            f"{scores.majority:.1%}.{ranking}"
        ),
    ]
    if (probabilities := tested.rows.probabilities) is None or len(classes) < 2:
        return summary, [_by_class(scores, target)]
    if load := workload(fit.model, fit.dataset, tested):
        value = "" if load.value is None else f", and {percent(load.value)} of their value"
        shares = [1000 * flagged_share(own, fit.dataset, label) for own in fit.refits]
        spread = (
            f" Refits on part of the cases flag {min(shares):,.0f} to {max(shares):,.0f}." if shares else ""
        )
        text = (
            f"Of every 1,000 cases, {1000 * load.share:,.0f} are flagged by this model with the answer that {outcome}. "
            f"At that workload, the test had {1000 * load.share * load.precision:,.0f} of them right. That catches "
            f"{percent(load.recall)} of all such cases{value}; flagging as many at random would catch "
            f"{percent(load.share)}.{spread}"
        )
    caught = caught_within(tested, _WORKLOADS)
    summary += [
        Text(text if load else f"This model gives no case the answer that {outcome}."),
        Text(
            f"Reviewing the tenth of all cases with the highest chance that {outcome} would catch "
            f"{percent(float(caught_within(tested, 0.1)))} of them, against 10% at random."
        ),
    ]
    workloads = {
        "Cases reviewed, highest chance first": [f"{part:.0%}" for part in _WORKLOADS],
        "Caught": map(percent, caught),
        "Reviews that find one": map(percent, np.minimum(caught * base_rate(tested) / _WORKLOADS, 1)),
        "Against random": [f"{lift:.1f} times" for lift in caught / _WORKLOADS],
    }
    if tested.rows.amounts is not None:
        workloads["Value caught"] = map(percent, caught_within(tested, _WORKLOADS, by_value=True))
    ranked = (
        probabilities[:, tested.focus],
        (tested.truths == tested.focus).astype(np.float64),
        tested.weights,
    )
    return summary, [
        Grid(f"Finding the cases where {outcome}", pd.DataFrame(workloads)),
        Plot(
            "What each workload catches",
            plots.gains(gains_curve(*ranked), "Cases caught", (load.share, load.recall) if load else None),
        ),
        Plot("Do the stated chances come true?", plots.calibration(*ranked, f"chance that {outcome}", True)),
        _by_class(scores, target),
    ]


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
    return Grid("Right and wrong answers in the test", pd.DataFrame(rows))


def _for_numbers(fit: Fit, scores: NumberScores) -> tuple[list[Block], list[Block]]:
    target, tested, data = fit.dataset.target, fit.validation, fit.dataset
    exposure = np.ones(len(tested.truths)) if tested.rows.exposure is None else tested.rows.exposure
    weights, rates = tested.weights * exposure, tested.truths / np.where(exposure > 0, exposure, 1)
    mean = float(np.average(rates, weights=weights))
    usual = np.average(data.labels, weights=data.weights) / (
        1
        if data.inputs.get("exposure") is None
        else np.average(data.inputs.get("exposure"), weights=data.weights)
    )
    plain_error = float(np.average(np.abs(tested.truths - mean * exposure), weights=tested.weights))
    share, measure = (
        (scores.r2, "variation")
        if scores.deviance_explained is None
        else (scores.deviance_explained, "deviance")
    )
    explained = f" The estimates account for {max(share, 0):.0%} of the {measure}." * (scores.spread > 0)
    unit = f" for each unit of {data.reading.get('exposure', 'exposure')}" * (
        data.inputs.get("exposure") is not None
    )
    summary: list[Block] = [
        Text(f"{_subject(fit)} {target}. {_source(fit)} Their average {target} is {amount(usual)}{unit}."),
        Text(
            f"An estimate is off by {amount(scores.mae)} on average. With no rules at all, always giving the average "
            f"would be off by {amount(plain_error)}.{explained}"
        ),
    ]
    ranked = tested.rows.predicted[weights > 0], rates[weights > 0], weights[weights > 0]
    detail: list[Block] = [
        Plot("Do the estimates come true?", plots.calibration(*ranked, target, shares=False))
    ]
    if rates.min() >= 0 and mean > 0:
        detail.append(
            Plot(
                "What the highest estimates hold", plots.gains(gains_curve(*ranked), f"Share of all {target}")
            )
        )
    return summary, detail


def _for_times(fit: Fit, scores: Any) -> tuple[list[Block], list[Block]]:
    assert isinstance(scores, SurvivalScores)
    tested = fit.validation
    summary: list[Block] = [
        Text(f"{_subject(fit)} {fit.dataset.target}, the time to an event. {_source(fit)}"),
        Text(
            f"The test saw {scores.events:,} events. Of two cases, the one whose event came first had the higher score "
            f"{scores.concordance:.0%} of the time (Harrell's C); guessing would give 50%."
        ),
    ]
    if fit.model is None or not isinstance(link := fit.model.predictor.link, Hazards):
        return summary, []
    # Each tested row goes to the band whose share of the rows it stands in, by its own fold's hazard.
    ranks = pd.Series(tested.rows.predicted).rank(pct=True).to_numpy()
    places = np.searchsorted(np.cumsum([band.share for band in link.bands])[:-1], ranks)
    bands = {
        place: (places == place) & (tested.weights > 0)
        for place in np.unique(places[tested.weights > 0]).tolist()
    }
    curves = {
        place: kaplan_meier(tested.truths[rows], tested.rows.events[rows], tested.weights[rows])
        for place, rows in bands.items()
    }
    stated = link.survival(np.array([link.bands[place].mean for place in curves]), link.shown)
    seen = np.array(
        [
            np.append(1, survival)[times.searchsorted(link.shown, "right")]
            for times, survival in curves.values()
        ]
    )
    by_time = {f"at {time:g}": (stated[:, place], seen[:, place]) for place, time in enumerate(link.shown)}
    table = {"Score": [str(link.bands[place]) for place in curves]}
    table |= {
        f"Stated / observed {name}": [" / ".join(map(percent, own)) for own in zip(*pair, strict=True)]
        for name, pair in by_time.items()
    }
    by_band = {f"{link.bands[place]} points": curve for place, curve in curves.items()}
    return summary, [
        Plot("Survival by score band (Kaplan-Meier)", plots.survival_curves(by_band, fit.dataset.target)),
        Plot("Does the stated survival come true?", plots.survival_calibration(by_time)),
        Grid("Survival, as stated and in the test", pd.DataFrame(table)),
    ]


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
