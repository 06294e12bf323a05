"""Test data and diagnoses that the check modules of several assignments share.

- `core`: known errors, retries on simplified input, and counterexamples.
- `input_variants`: the table of input properties, such as ties, on which answers often fail.
- `sample_data`: generators of inputs and responses.
- `feasibility`: fitted values that violate a bound or are not optimal.
- `regression`: a complete check of a least-squares fit in one dimension.
- `regression_samples`: the test cases of that check.
- `interpolation`: checks of a function that extends fitted values to new inputs.
"""
