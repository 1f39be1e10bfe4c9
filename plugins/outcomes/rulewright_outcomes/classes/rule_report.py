"""What a report says of each rule of a list or a set."""

import numpy as np

from rulewright.models import Model
from rulewright.models.printing import percent
from rulewright.outcomes import Fit
from rulewright.report import Block, Plot
from rulewright_engine.reporting.figures import plot_text
from rulewright_engine.reporting.plots import new_axes, with_legend
from rulewright_engine.reporting.rule_tables import rule_table_blocks
from rulewright_engine.reporting.words import amount, outcome_in_words
from rulewright_outcomes.classes.precision import for_class

_MAX_RULES_PLOTTED = 40
_READ_ALONE = (
    "A rule's other figures are for the cases that the rules above it leave. "
    "\u201cWhen read alone\u201d is for all past cases that fit it."
)


def list_blocks(model: Model, fit: Fit) -> list[Block]:
    """Give the section on the rules of a list."""
    instructions = "Go down the list, and stop at the first rule that fits the case."
    columns = {"When read alone": _when_read_alone(model, fit)} if len(fit.dataset) and not fit.n_rows else {}
    column_help = _READ_ALONE if columns else ""
    return rule_table_blocks(model, fit, instructions, columns, column_help) + interval_plot(model)


def interval_plot(model: Model) -> list[Block]:
    """Give the plot of the rules' expected and training precision, if two or more have rows."""
    predictor = model.predictor
    named = {}
    for index in range(min(predictor.n_shown(), _MAX_RULES_PLOTTED)):
        rule = predictor.rule_at(index)
        if rule.support > 0:
            name = rule.name or (f"Rule {index}" if rule.conditions else "Otherwise")
            named[plot_text(name)] = for_class(rule, predictor.positive)
    if len(named) < 2:
        return []
    figure, axes = new_axes(1.3 + 0.24 * len(named), percent="x")
    heights = np.arange(len(named))
    columns = [(*rule.interval, rule.expected, rule.training_precision) for rule in named.values()]
    low, high, expected, training = np.transpose(columns)
    axes.hlines(heights, low, high, alpha=0.35, linewidth=5)
    axes.plot(expected, heights, "o", label="expected, with its range")
    axes.plot(training, heights, "x", color="C3", label="seen in past cases")
    axes.set_yticks(heights, list(named))
    measure = "Share that is right"
    if predictor.positive is not None:
        measure = f"Chance that {outcome_in_words(model.target, predictor.positive)}"
    axes.set(xlabel=plot_text(measure), xlim=(-0.02, 1.02), ylim=(len(named) - 0.5, -0.5))
    return [Plot("How sure each rule is", with_legend(figure))]


def _when_read_alone(model: Model, fit: Fit) -> list[str]:
    """Give the stated class's share of all past cases that fit each rule, whatever the rules above it."""
    predictor = model.predictor
    table = model.table(fit.dataset.table)
    labels = fit.dataset.y.to_numpy()
    cells = []
    for rule in predictor.rules:
        matched = fit.dataset.case_weights * rule.covers(table)
        label = rule.label if predictor.positive is None else predictor.positive
        total = matched.sum()
        cells.append(f"{percent(matched @ (labels == label) / total)} of {amount(total)}" if total else "-")
    return cells
