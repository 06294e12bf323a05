"""The `lipkit` command, and its subcommands for students: `start` and `check`."""
