"""Stored marks and the grades derived from them. No other package uses a database session.

- `models`, `rubric`, `serialization`: the data classes, and their stored JSON.
- `database`, `store`, `directory`: the database and the output directory.
- `migrations`, `migration_from_1`, `migration_from_2`: converting older formats.
- `versions`, `assignment_sync`, `scheme_merge`: storing a version of the assignment.
- `scores`, `regrading`: saving automatic scores, and protecting marked totals from them.
- `marking`, `rubric_editing`, `manual_scores`: saving manual grades and rubrics.
- `mark_inputs`, `code_dependencies`, `mark_history`: which manual grade applies to an answer.
- `nbgrader_sync`: mirroring the manual grade that applies in nbgrader's columns.
- `queries`, `grades`, `notes`: reading marks, and deriving totals and notes.
- `late_policy`: days late and the late penalty.
"""
