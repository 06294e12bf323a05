"""Generation of the students' notebooks, data files and wheel from the solution notebooks."""
