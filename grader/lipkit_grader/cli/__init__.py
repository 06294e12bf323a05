"""The instructor's subcommands."""
