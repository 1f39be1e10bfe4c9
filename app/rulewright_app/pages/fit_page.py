"""The report on a fitted model, for a reader who knows the business and not the method."""

from collections.abc import Mapping, Sequence
from itertools import starmap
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
    refit_tables: Mapping[str, pd.DataFrame],
    settings: Mapping[str, Any],
    caveats: Sequence[str],
    warnings: Sequence[str],
) -> Report:
    """Put together what the outcome kind says, with the `caveats` on its figures, the warnings and the settings.

    The `tables` are about the delivered model, and the `refit_tables` about the models of the folds.
    """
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
    on_past_cases = [*validation.evaluation.training_blocks(fit), *starmap(Grid, tables.items())]
    on_unseen_cases: list[Block] = [*starmap(Grid, refit_tables.items())]
    if validation.folds:
        on_unseen_cases = detail + on_unseen_cases
    else:
        on_past_cases += detail
    if on_past_cases:
        blocks += [Heading("How well it works on the past cases"), *on_past_cases]
    if on_unseen_cases:
        blocks += [Heading("How well refits work on cases that they did not see"), *on_unseen_cases]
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
    if not validation.folds:
        return (
            "These figures are from the cases that the rules were learned on, so new cases will look worse."
        )
    is_timed = validation.dataset and validation.dataset.times is not None
    how_often = "once" if validation.folds == 1 else f"{validation.folds} times"
    return (
        "Past cases flatter the rules that were learned on them. The test of what new cases will show uses refits: "
        f"rules were learned again on part of the cases, {how_often}, and tested on "
        f"{'a later period' if is_timed else 'the others'}. A refit's rules can differ from this model's."
    )
