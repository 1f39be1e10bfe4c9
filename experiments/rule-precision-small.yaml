# The study of rule-precision.yaml on bundled data. List your own files to fit a heuristic to them.
study: rule_precision
seed: 0
datasets: [iris, breast_cancer]
test_datasets: [wine]
isometrics: [kloesgen, neural_net]
repeats: 2
folds: 3
