"""Automatic grading: from a merged notebook to its cell outputs and test results.

`batch.autograde_submissions` is the entry point. For each submission, `scorer` executes one or more
`notebook_run`s in a sandbox, following the assignment's `test_plan` and the rules of
`lipkit.notebook.retrying_runner`. It applies `environment_errors` and `redaction` to the results,
and stores them in the test cells. `fingerprint` tells the caller when earlier results are out of
date, and `unsupported_tests` tells the build which tests cannot be scored.
"""
