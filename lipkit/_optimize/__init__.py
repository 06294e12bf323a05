"""Optimisation methods that combine the compiled solvers."""
