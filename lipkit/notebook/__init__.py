"""Reading, merging and executing course notebooks: the code that the grader shares with lipkit."""
