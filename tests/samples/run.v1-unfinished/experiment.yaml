datasets: [{use: file, path: copies.csv}]
learners: [covering]
evaluation: {folds: 3}
