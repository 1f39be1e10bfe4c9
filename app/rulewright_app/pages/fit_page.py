"""The report on a fitted model, for a reader who knows the business and not the method."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from rulewright.components import describe
from rulewright.outcomes import Fit, outcome_of
from rulewright.report import Block, Code, Grid, Heading, Report, Text
from rulewright_engine.evaluation.validation import Validation


def fit_report(
    fit: Fit,
    validation: Validation,
    tables: Mapping[str, pd.DataFrame],
    settings: Mapping[str, Any],
    caveats: Sequence[str],
    warnings: Sequence[str],
) -> Report:
    """Put together what the outcome kind says, with the `caveats` on its figures, the warnings and the settings."""
    model = fit.model
    warnings = list(dict.fromkeys([*warnings, *(model.notes if model else ())]))
    pointer = ["Please read the notes at the end."] if warnings else []
    summary, detail = validation.evaluation.report(fit)
    blocks: list[Block] = [
        Heading("In short"),
        *summary,
        Text(" ".join([_how_tested(validation), *caveats, *pointer])),
    ]
    if model:
        blocks += [Heading("The rules"), *outcome_of(model.predictor).rule_blocks(model, fit)]
    blocks += [
        Heading("How well it works"),
        *detail,
        *(Grid(title, table) for title, table in tables.items()),
    ]
    rows = [(name, "not set" if value is None else describe(value)) for name, value in settings.items()]
    blocks += [
        Heading("Warnings and settings"),
        *map(Text, warnings or ["The fit gave no warning."]),
        Grid("", pd.DataFrame(rows, columns=["Setting", "Value"])),
        Code("Figures for the analyst", "\n".join(validation.lines(settings.get("weight"))), folded=True),
    ]
    if model:
        blocks.append(Code("The rules as a model file", str(model), folded=True))
    return Report(f"Predicting {fit.dataset.target} in {fit.dataset.name}", blocks)


def _how_tested(validation: Validation) -> str:
    if validation.dataset is None:
        return (
            "These figures are from the cases that the rules were learned on, so new cases will look worse."
        )
    held_back = "another part of the cases" if validation.dataset.times is None else "a later period"
    how = "once more, and" if validation.folds == 1 else f"{validation.folds} times over, and each time"
    return f"These figures are from cases that the rules had not seen: rules were learned {how} tested on {held_back}."
