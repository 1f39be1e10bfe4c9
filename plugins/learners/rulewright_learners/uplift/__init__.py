"""The list of segments of an experiment.

- `learner` has the estimator, and `roles` reads its treatment and its outcome.
- `search` finds the segments. It distils the `teacher`, a smooth model of the effect, into a falling rule list.
- `estimates` corrects their effects for that search.
- `randomisation` refuses rows whose columns predict their treatment.
- `terms` has the functions of the columns that the teacher and that test both use.
- `settings` has the tuned constants.
"""

from rulewright_learners.uplift.learner import UpliftRuleList

__all__ = ["UpliftRuleList"]
