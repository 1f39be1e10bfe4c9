"""What a report says of each rule of a classifier."""

import numpy as np

from rulewright.models import Model, Rule
from rulewright.models.printing import percent
from rulewright.outcomes import Fit
from rulewright.report import Block, Plot
from rulewright_engine.reporting.figures import plot_text
from rulewright_engine.reporting.plots import new_axes, with_legend
from rulewright_engine.reporting.rule_tables import rule_name, rule_table_blocks
from rulewright_engine.reporting.words import amount, outcome_in_words
from rulewright_engine.scorecards.report import scorecard_blocks
from rulewright_outcomes.classes.precision import for_class

_MAX_RULES_PLOTTED = 40
_READ_ALONE = (
    "A rule's other figures are for the cases that the rules above it leave. "
    "\u201cWhen read alone\u201d is for all past cases that fit it."
)


def list_blocks(model: Model, fit: Fit) -> list[Block]:
    """Give the section on the rules of a list."""
    rules = model.predictor.listed_rules()
    frame = model.predictor.to_frame()
    rows = []
    for index, (rule, alone) in enumerate(zip(rules, _when_read_alone(model, fit), strict=True)):
        row = {"Answer": outcome_in_words(model.target, rule.label)} | precision_cells(model, rule)
        if "lift" in frame:
            row["Against the average case"] = f"{frame['lift'][index]:.1f} times"
        rows.append(row | {"When read alone": alone})
    instructions = "Go down the list, and stop at the first rule that fits the case."
    return rule_table_blocks(model, fit, rows, instructions, _READ_ALONE) + interval_plot(model, rules)


def class_scorecard_blocks(model: Model, fit: Fit) -> list[Block]:
    """Give the section on the rules of a scorecard."""
    rows = [precision_cells(model, rule) for rule in model.predictor.rules]
    return scorecard_blocks(model, fit, rows, "Points")


def precision_cells(model: Model, rule: Rule) -> dict[str, str]:
    """Give a rule's evidence as cells of the table, by heading."""
    rule = for_class(rule, model.predictor.positive)
    expected = likely = "-"
    if rule.support > 0:
        expected = percent(rule.expected)
        likely = " to ".join(map(percent, rule.interval)) + (" (few cases)" if rule.thin else "")
    return {
        "Past cases": amount(rule.support),
        f"Expected {_measure(model)}": expected,
        "Likely range": likely,
        "Seen in past cases": percent(rule.training_precision) or "-",
    }


def interval_plot(model: Model, rules: tuple[Rule, ...]) -> list[Block]:
    """Give the plot of these rules' expected and training precision, if two or more have rows."""
    named = {
        rule_name(index, rule): for_class(rule, model.predictor.positive)
        for index, rule in enumerate(rules[:_MAX_RULES_PLOTTED])
        if rule.support
    }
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
    measure = _measure(model)
    axes.set(
        xlabel=plot_text(measure[0].upper() + measure[1:]), xlim=(-0.02, 1.02), ylim=(len(named) - 0.5, -0.5)
    )
    return [Plot("How sure each rule is", with_legend(figure))]


def _measure(model: Model) -> str:
    if model.predictor.positive is None:
        return "share that is right"
    return f"chance that {outcome_in_words(model.target, model.predictor.positive)}"


def _when_read_alone(model: Model, fit: Fit) -> list[str]:
    """Give the stated class's share of all past cases that fit each rule, whatever the rules above it."""
    predictor = model.predictor
    table = model.table(fit.dataset.table)
    weights = np.ones(len(table)) if fit.dataset.weights is None else fit.dataset.weights
    labels = fit.dataset.y.to_numpy()
    cells = []
    for rule in predictor.rules:
        matched = weights * rule.covers(table)
        label = rule.label if predictor.positive is None else predictor.positive
        total = matched.sum()
        cells.append(f"{percent(matched @ (labels == label) / total)} of {amount(total)}" if total else "-")
    return [*cells, "-"]
