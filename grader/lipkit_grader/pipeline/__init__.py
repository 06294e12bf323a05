"""The stages through which a submission passes. Each returns its results and prints nothing.

1. `ingest` stores downloaded files, and the content of submitted/, as attempts.
2. `select` decides which attempt counts, and copies it to submitted/.
3. `grade` runs the autograder on that attempt, and saves the scores.
4. `export` writes the reports, and the files that Canvas or Moodle imports.

`build` is separate: it generates the students' notebooks, and grades the model answers.
"""
