"""The files generated from the gradebook: the grade table, feedback pages and the class report."""
