datasets: [{use: file, path: flags.csv}]
learners: [covering]
evaluation: {folds: 2}
