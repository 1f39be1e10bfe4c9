"""The rule set on the two-class tables, each with a floor on its precision."""

from functools import partial

import pandas as pd

import tables
from rulewright import RuleSetClassifier
from timing import Setup, seconds, table


def on_tables(setup: Setup) -> str:
    folder, rows = setup.data_dir.parent / "tables", {}
    for index, name in enumerate(tables.names(folder)):
        split = tables.load(folder, name)
        share = pd.concat([split.y, split.y_test]).mean()
        model = RuleSetClassifier(1, min_precision=min(2.5 * share, (1 + share) / 2))
        taken = seconds(partial(model.fit, split.X, split.y), 1 if index else 2)
        flagged, stated = model.predict(split.X_test) == 1, model.model_.predictor.outlook.whole
        rows[name] = {
            "Floor": model.min_precision,
            "Expected precision": stated.precision,
            "Held-out precision": split.y_test[flagged].mean(),
            "Expected recall": stated.recall,
            "Held-out recall": split.y_test[flagged].sum() / split.y_test.sum(),
            "Flagged": flagged.sum(),
            "Rules": model.size()[0],
            "Conditions": model.size()[1],
            "s": taken,
            "LightGBM, s": tables.lightgbm_seconds(split.X, split.y),
        }
    found = pd.DataFrame(rows).T
    found.loc["**mean**"] = mean = found.mean()
    formats = [*[".3f"] * 5, ",.0f", ".3g", ".3g", ".2f", ".2f"]
    cells = [[name, *map(format, row, formats)] for name, row in found.iterrows()]
    return (
        "The same tables and split. A table whose positive share is s has the floor min(2.5 s, (1 + s) / 2). "
        "The rule set's constants were chosen on generated data and on other splits of these tables. "
        f"It takes **{mean['s'] / mean['LightGBM, s']:.1f}** times as long as LightGBM.\n\n"
        + table(["Table", *found], cells)
    )
