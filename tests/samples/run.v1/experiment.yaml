datasets: [iris]
learners: [ripper]
evaluation: {folds: 2}
