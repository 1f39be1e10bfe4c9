"""The report on whether a model's rules still hold."""

from typing import Any

import numpy as np
import pandas as pd

from rulewright.report import Block, Code, Grid, Plot, Text
from rulewright_engine.monitoring.checking import STATUSES, Check
from rulewright_engine.monitoring.significance import FALSE_ALARMS
from rulewright_engine.reporting.figures import new_figure
from rulewright_engine.reporting.overview import grids
from rulewright_engine.reporting.words import amount, share_text

_MAX_RULES_LISTED = 50
_MAX_RULES_PLOTTED = 25
_COLOURS = {"decayed": "C3", "shifted": "C1", "too few": "grey", "ok": "C0"}
METHOD = (
    "Decayed: the rule's figure is no longer as stated, or it has lost its effect. Shifted: it applies to another "
    "share of the rows, or a column that it tests has changed. Too few: too few rows to tell. The tests allow for "
    "chance in the new rows and in the stated figures, and for the number of rules: if rows are independent and "
    f"nothing has changed, at most {FALSE_ALARMS:.0%} of batches should raise an alarm. PSI compares the shares of "
    "rows by decile or category with the stated ones: under 0.1 is stable, and over 0.25 has moved far, once what "
    "chance adds is taken off. Within chance: so few rows can give that PSI although nothing has changed. The PSI "
    "raises no alarm itself."
)


def check_blocks(check: Check, target: str, with_plot: bool) -> list[Block]:
    """Give what a check found, for the terminal and the report."""
    # The compared figures, each with whether it is a share.
    figures = {"coverage": True}
    if check.comparison.labelled:
        figures[check.figure] = check.comparison.are_shares
    sentences = [_verdict(check, target)]
    if check.stability.verdict:
        sentences.append(f"Population stability index (PSI) of the score: {_psi_text(*check.stability)}.")
    if check.comparison.summary:
        sentences.append(check.comparison.summary)
    blocks: list[Block] = list(map(Text, sentences))

    listed = _most_urgent(check.rules, _MAX_RULES_LISTED)
    if check.alarms:
        alarms = listed.assign(name=_names(listed))[listed["reason"] != ""].itertuples()
        lines = (f"{alarm.name} {alarm.status}: {alarm.reason}" for alarm in alarms)
        blocks.append(Code("Alarms", "\n".join(lines)))
    if len(listed):
        part = (
            ""
            if len(listed) == len(check.rules)
            else f" ({len(listed)} of {len(check.rules):,}, alarms first)"
        )
        blocks.append(Grid(f"Rules{part}: stated / now", _rule_table(check, listed, figures)))
        if with_plot:
            blocks.append(_plot(_most_urgent(check.rules, _MAX_RULES_PLOTTED), figures))
    columns = {"Columns that the rules test": _column_table(check.columns)}
    return blocks + grids({**check.comparison.tables, **columns})


def _verdict(check: Check, target: str) -> str:
    n_labelled = check.comparison.labelled
    counts = check.rules["status"].value_counts()
    statuses = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if status in counts)
    labelled = f", {n_labelled:,} of them labelled" if 0 < n_labelled < check.rows else ""
    text = f"{'ALARM' if check.alarms else 'No alarm'} on {check.rows:,} rows{labelled}. Rules: {statuses or 'none'}."
    if not n_labelled:
        text += f" With no values of {target!r}, only coverage, missing values and categories were checked."
    return text


def _most_urgent(rules: pd.DataFrame, count: int) -> pd.DataFrame:
    """Give all rules in their order if they are few, and else so many with the alarms first."""
    if len(rules) <= count:
        return rules
    urgency = rules["status"].map({"decayed": 0, "shifted": 1}).fillna(2)
    return rules.loc[urgency.sort_values(kind="stable").index[:count]]


def _names(rules: pd.DataFrame) -> pd.Series:
    numbers = rules["rule"].map(lambda number: "else" if number < 0 else f"rule {number}")
    return rules["name"].fillna(numbers) if "name" in rules else numbers


def _psi_text(psi: float, verdict: str) -> str:
    return f"{psi:.3f} ({verdict})" if verdict else "-"


def _rule_table(check: Check, rules: pd.DataFrame, figures: dict[str, bool]) -> pd.DataFrame:
    columns = {"": _names(rules), "status": rules["status"], "rows": rules["rows"].map("{:,.0f}".format)}
    for name, is_share in figures.items():
        text = share_text if is_share else amount
        columns[name] = rules[f"stated_{name}"].map(text) + " / " + rules[f"observed_{name}"].map(text)
    if "label" in rules and check.comparison.labelled:
        columns["for"] = rules["label"].map(str)
    for name in check.comparison.amounts:
        columns[name.partition("_")[0]] = rules[name].map(amount)
    columns["if"] = rules["conditions"]
    if "slope" in rules:
        columns["if"] = (rules["conditions"] + ": " + rules["slope"]).str.removesuffix(": ")
    return pd.DataFrame(columns)


def _column_table(columns: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "column": columns["column"],
            "status": columns["status"],
            "PSI": list(map(_psi_text, columns["psi"], columns["psi_verdict"])),
            "missing before": columns["stated_missing"].map(share_text),
            "missing now": columns["observed_missing"].map(share_text),
            "unseen categories": columns["unseen"].map(share_text),
            "most frequent unseen": [", ".join(map(repr, values)) for values in columns["unseen_values"]],
        }
    )


def _plot(rules: pd.DataFrame, figures: dict[str, bool]) -> Plot:
    figure = new_figure(5.5 * len(figures), 1.3 + 0.27 * len(rules))
    panels = figure.subplots(1, len(figures), sharey=True, squeeze=False)[0]
    for axes, (name, is_share) in zip(panels, figures.items(), strict=True):
        _draw(axes, rules, name, is_share)
    panels[0].set_yticks(range(len(rules)), _names(rules))
    panels[0].set_ylim(len(rules) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=5, frameon=False)
    return Plot("Stated and observed", figure)


def _draw(axes: Any, rules: pd.DataFrame, name: str, is_share: bool) -> None:
    heights = np.arange(len(rules))
    stated, observed = (100 if is_share else 1) * rules[[f"stated_{name}", f"observed_{name}"]].to_numpy().T
    axes.hlines(heights, stated, observed, color="lightgrey")
    axes.plot(stated, heights, "|", color="black", markersize=11, label="stated")
    for status, colour in _COLOURS.items():
        has_status = (rules["status"] == status).to_numpy()
        if has_status.any():
            axes.plot(observed[has_status], heights[has_status], "o", color=colour, label=f"now: {status}")
    axes.set_xlabel(f"{name} in %" if is_share else name)
