"""Integration with programs that run the grader themselves: nbgrader and Gradescope."""
