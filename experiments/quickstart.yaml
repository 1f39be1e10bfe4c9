# Rule learners beside a forest, on real data that comes with scikit-learn.
study: compare
seed: 0
datasets: [wine, breast_cancer, iris]
learners:
  - rule_list
  - ripper
  - {use: covering, heuristic: correlation, label: covering}
  - random_forest
evaluation: {use: cross_validation, folds: 5}
