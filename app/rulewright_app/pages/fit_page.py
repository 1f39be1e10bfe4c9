"""The one-page report on a fitted model."""

from typing import Any

import numpy as np
import pandas as pd

from rulewright.data import Dataset
from rulewright.estimator import ListClassifier
from rulewright.models import RuleList
from rulewright.models.printing import percent
from rulewright.report.blocks import Block, Code, Grid, Plot, Report, Text, new_figure, plot_text
from rulewright_app.pages.html import report_html
from rulewright_app.validation import Validation

_MAX_RULES_PLOTTED = 30
_MAX_CLASSES = 40


def fit_page(model: Any, dataset: Dataset, validation: Validation | None) -> str:
    summary = (
        f"{len(dataset)} rows, {len(dataset.attributes)} attributes. {validation or 'Not cross-validated.'}"
    )
    blocks: list[Block] = [Text(summary)]
    if isinstance(model, ListClassifier):
        figure = new_figure(11, 4.2)
        left, right = figure.subplots(1, 2)
        _draw_intervals(left, model.rule_list_)
        _draw_path(right, model.rule_list_)
        blocks += [
            Grid("Rules", _rule_table(model)),
            Text(" ".join(model.model_.legend())),
            Plot("Precision of each rule, and the rules' path in coverage space", figure),
        ]
    else:
        blocks.append(Code("Model", str(model)))
    if validation is not None and len(dataset.classes) <= _MAX_CLASSES:
        confusion = pd.DataFrame(validation.confusion, columns=[*map(str, dataset.classes)])
        confusion.insert(0, "true \\ predicted", confusion.columns, allow_duplicates=True)
        blocks.append(
            Grid("Confusion matrix of the cross-validation", confusion, 0 if dataset.weights is None else 1)
        )
    return report_html(Report(f"Rules for {dataset.target} in {dataset.name}", blocks))


def _rule_table(model: ListClassifier) -> pd.DataFrame:
    rules = model.to_frame()
    return pd.DataFrame(
        {
            "rule": [index if index >= 0 else "" for index in rules["rule"]],
            "if": rules["conditions"],
            "then": rules["label"].map(str),
            "support": rules["support"].map("{:.10g}".format),
            "training": rules["training_precision"].map(percent),
            "expected": rules["expected_precision"].map(percent),
            "interval": rules["interval_low"].map(percent) + " to " + rules["interval_high"].map(percent),
            "": np.where(rules["thin"], "thin evidence", ""),
        }
    )


def _draw_intervals(axes: Any, rule_list: RuleList) -> None:
    rules = [*rule_list.rules[:_MAX_RULES_PLOTTED], rule_list.default]
    places = np.arange(len(rules))
    axes.hlines(
        places, *(100 * np.array([rule.interval for rule in rules]).T), color="C0", alpha=0.4, linewidth=4
    )
    axes.plot([100 * rule.expected_precision for rule in rules], places, "o", label="expected, with interval")
    axes.plot([100 * rule.training_precision for rule in rules], places, "x", color="C3", label="training")
    axes.set_yticks(
        places, [*(f"rule {place}" for place in places[:-1]), "default"], fontsize=9 - len(rules) // 10
    )
    axes.set(xlabel="precision in %", xlim=(0, 102), ylim=(len(rules) - 0.5, -0.5))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)


def _draw_path(axes: Any, rule_list: RuleList) -> None:
    """With two classes, the axes count each; with more, they count right and wrong decisions."""
    counts = np.array([rule.evidence.counts for rule in rule_list.with_default() if rule.evidence])
    labels = rule_list.label_indices()
    if len(rule_list.classes) == 2:
        up, across = counts[:, 1 - labels[-1]], counts[:, labels[-1]]
        names = [
            f"covered rows of class '{plot_text(rule_list.classes[label], 24)}'"
            for label in (labels[-1], 1 - labels[-1])
        ]
    else:
        up = counts[np.arange(len(counts)), labels]
        across, names = counts.sum(axis=1) - up, ["rows decided wrongly", "rows decided rightly"]
    x, y = np.cumsum([0, *across]), np.cumsum([0, *up])
    axes.plot(x[-2:], y[-2:], "--", color="grey", label="default")
    axes.plot(x[:-1], y[:-1], "o-", markersize=4, label="after each rule")
    for index in range(min(len(counts) - 1, 12)):
        axes.annotate(
            str(index), (x[index + 1], y[index + 1]), (5, -9), textcoords="offset points", fontsize=8
        )
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
