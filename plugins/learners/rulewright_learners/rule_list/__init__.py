"""The rule list, in which the first rule that matches decides.

- `classifier` has the learner, and `selector` its base class, which plugins' learners of lists share.
- `search` is the local search for the rules, `state` the list that it changes, and `kernels` its inner loops.
- `settings` has the tuned constants.
"""

from rulewright_learners.rule_list.classifier import RuleListClassifier
from rulewright_learners.rule_list.selector import ListSelector

__all__ = ["ListSelector", "RuleListClassifier"]
