"""The report on whether a model's rules still hold."""

from typing import Any

import numpy as np
import pandas as pd

from rulewright.models import Model
from rulewright.models.checking import FALSE_ALARMS, STATUSES, Check, share_text
from rulewright.report import Block, Code, Grid, Plot, Report, Text
from rulewright_app.pages.words import amount
from rulewright_engine.reporting import new_figure

_MAX_RULES_LISTED, _MAX_RULES_PLOTTED = 50, 25
_SHARES = ("coverage", "precision")
_COLOURS = {"decayed": "C3", "shifted": "C1", "too few": "grey", "ok": "C0"}
_METHOD = (
    "Decayed: the rule's outcome is worse than stated. Shifted: it applies to another share of the rows, or a "
    "column that it tests has changed. Too few: too few rows to tell. The tests allow for chance in the new rows "
    "and in the stated figures, and for the number of rules: if rows are independent and nothing has changed, "
    f"at most {FALSE_ALARMS:.0%} of batches should raise an alarm. PSI compares the shares of rows by decile or "
    "category with those of the fit: under 0.1 is stable, and over 0.25 has moved far. It raises no alarm itself."
)


def check_report(check: Check, model: Model, subject: str, with_plot: bool) -> Report:
    figures = ["coverage", *[model.predictor.link.expected.removeprefix("expected_")] * bool(check.labelled)]
    listed = _most_urgent(check.rules, _MAX_RULES_LISTED)
    part = (
        "" if len(listed) == len(check.rules) else f" ({len(listed)} of {len(check.rules):,}, alarms first)"
    )
    blocks: list[Block] = [Text(_verdict(check, model.target), in_terminal=True)]
    if not np.isnan(check.psi):
        blocks.append(
            Text(f"Population stability index (PSI) of the score: {_psi_text(check.psi)}.", in_terminal=True)
        )
    if check.caught is not None:
        outlook = getattr(model.predictor.link, "outlook", None)
        stated = f" Stated: {outlook.whole}." if outlook else ""
        blocks.append(Text(f"The whole set now: {check.caught}.{stated}", in_terminal=True))
    if check.alarms:
        alarms = listed.assign(name=_names(listed))[listed["reason"] != ""].itertuples()
        lines = (f"{own.name} {own.status}: {own.reason}" for own in alarms)
        blocks.append(Code("Alarms", "\n".join(lines), in_terminal=True))
    if len(listed):
        blocks.append(Grid(f"Rules{part}: stated / now", _rule_table(listed, figures), in_terminal=True))
    if with_plot and len(listed):
        blocks.append(_plot(_most_urgent(check.rules, _MAX_RULES_PLOTTED), figures))
    if len(check.columns):
        blocks.append(Grid("Columns that the rules test", _column_table(check.columns), in_terminal=True))
    return Report(f"Check of {subject}", [*blocks, Text(_METHOD)])


def _verdict(check: Check, target: str) -> str:
    counts = check.rules["status"].value_counts()
    found = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if status in counts)
    labels = "" if check.labelled == check.rows else f", {check.labelled:,} of them labelled"
    text = (
        f"{'ALARM' if check.alarms else 'No alarm'} on {check.rows:,} rows{labels * bool(check.labelled)}. "
    )
    text += f"Rules: {found or 'none'}."
    if not check.labelled:
        text += f" With no values of {target!r}, only coverage, missing values and categories were checked."
    return text


def _most_urgent(rules: pd.DataFrame, count: int) -> pd.DataFrame:
    """All rules in their order, if they are few."""
    if len(rules) <= count:
        return rules
    urgency = rules["status"].map({"decayed": 0, "shifted": 1}).fillna(2)
    return rules.loc[urgency.sort_values(kind="stable").index[:count]]


def _names(rules: pd.DataFrame) -> pd.Series:
    numbers = rules["rule"].map(lambda number: "else" if number < 0 else f"rule {number}")
    return rules["name"].fillna(numbers) if "name" in rules else numbers


def _psi_text(psi: float) -> str:
    """With the usual bands."""
    return (
        "-"
        if np.isnan(psi)
        else f"{psi:.3f} ({'stable' if psi < 0.1 else 'moved' if psi < 0.25 else 'moved far'})"
    )


def _rule_table(rules: pd.DataFrame, figures: list[str]) -> pd.DataFrame:
    columns = {
        "": _names(rules),
        "status": rules["status"],
        "rows": rules["rows"].map("{:,.0f}".format),
    }
    for name in figures:
        text = share_text if name in _SHARES else amount
        columns[name] = rules[f"stated_{name}"].map(text) + " / " + rules[f"observed_{name}"].map(text)
    if "precision" in figures:
        columns["for"] = rules["label"].map(str)
    if "value_caught" in rules:
        columns["value"] = rules["value_caught"].map(amount)
    return pd.DataFrame(columns | {"if": rules["conditions"]})


def _column_table(columns: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "column": columns["column"],
            "status": columns["status"],
            "PSI": columns["psi"].map(_psi_text),
            "missing at fit": columns["stated_missing"].map(share_text),
            "missing now": columns["observed_missing"].map(share_text),
            "unseen categories": columns["unseen"].map(share_text),
            "most frequent unseen": [", ".join(map(repr, values)) for values in columns["unseen_values"]],
        }
    )


def _plot(rules: pd.DataFrame, figures: list[str]) -> Plot:
    figure = new_figure(5.5 * len(figures), 1.3 + 0.27 * len(rules))
    panels = figure.subplots(1, len(figures), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, figures, strict=True):
        _draw(axes, rules, name)
    panels[0].set_yticks(range(len(rules)), _names(rules))
    panels[0].set_ylim(len(rules) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=5, frameon=False)
    return Plot("Stated and observed", figure)


def _draw(axes: Any, rules: pd.DataFrame, name: str) -> None:
    scale, places = 100 if name in _SHARES else 1, np.arange(len(rules))
    stated, observed = (scale * rules[f"{side}_{name}"].to_numpy() for side in ("stated", "observed"))
    axes.hlines(places, stated, observed, color="lightgrey")
    axes.plot(stated, places, "|", color="black", markersize=11, label="stated")
    for status, colour in _COLOURS.items():
        if (own := (rules["status"] == status).to_numpy()).any():
            axes.plot(observed[own], places[own], "o", color=colour, label=f"now: {status}")
    axes.set_xlabel(name + " in %" * (scale > 1))
