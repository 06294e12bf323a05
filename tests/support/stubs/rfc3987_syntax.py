"""Shadows jsonschema's optional IRI checker, whose import costs each process 2 CPU seconds."""

raise ImportError("`python -m tests` disables rfc3987_syntax")
