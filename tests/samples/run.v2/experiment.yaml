datasets: [iris]
learners: [ripper]
metrics: [accuracy, f1_macro]
evaluation: {folds: 2}
