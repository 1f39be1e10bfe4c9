# pip install ./examples/heuristic_plugin && rulewright run examples/heuristic_plugin/experiment.yaml
study: compare
datasets: [wine, iris]
learners:
  - {use: covering, grid: {heuristic: [laplace, wilson, {use: wilson, z: 3}]}}
evaluation: {use: cross_validation, folds: 5}
