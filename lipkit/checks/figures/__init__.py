"""Recording of what each cell draws, as plain data that `drawing.read_drawing` gives to a check."""
