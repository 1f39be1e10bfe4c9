"""The manual shows the cards of four real tables as they are."""

import os
import re
from pathlib import Path

import pytest

from rulewright import ScorecardClassifier, ScorecardRegressor, ScorecardSurvival, read_dataset

DOCS = Path(__file__).parent.parent / "docs"
#: By table: its folder and target, the learner, the page, and how many blocks that shows.
CARDS = {
    "hmeq": ("tables", "BAD", ScorecardClassifier(base_points=600), "scorecards.md", 4),
    "telco": ("tables", "Churn", ScorecardClassifier(), "scorecards.md", 4),
    "concrete": ("wide-tables", "compressive_strength", ScorecardRegressor(), "counts-and-times.md", 3),
    "breast_surgery": ("wide-tables", "dtime", ScorecardSurvival(), "counts-and-times.md", 3),
}


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
@pytest.mark.parametrize("name", CARDS)
def test_the_manual_shows_its_first_blocks(shared, name):
    folder, target, learner, page, n_blocks = CARDS[name]
    data = read_dataset(shared / folder / f"{name}.csv.gz", target=target)
    learner.fit(data.X, data.y, **{"events": "death"} if "death" in data.X else {})
    head, *blocks = re.sub(r" +# rule .*", "", str(learner)).split("\n\n")
    shown = "\n\n".join([re.sub(r"(?m)^#.*\n", "", head), *blocks[:n_blocks]])
    text = (DOCS / page).read_text(encoding="utf-8")
    updated, found = re.subn(
        rf"(?s)(```text\n# {name}\n).*?```", lambda match: f"{match[1]}{shown}\n...\n```", text
    )
    if os.environ.get("RULEWRIGHT_UPDATE_DOCS"):
        (DOCS / page).write_text(text := updated, encoding="utf-8")
    assert found and text == updated
