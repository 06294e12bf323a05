"""Reading downloads of students' submissions, storing attempts, and choosing the one to grade."""
