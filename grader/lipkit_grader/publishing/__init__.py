"""The public outputs of a course: its website, and worked solutions."""
