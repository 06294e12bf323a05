"""Helpers that the estimators share: validation, tie aggregation, folds and parallel execution."""
