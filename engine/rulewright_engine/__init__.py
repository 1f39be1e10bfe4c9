"""The library that learners share: counting, growing, distillation, calibration, splits and monitoring."""
