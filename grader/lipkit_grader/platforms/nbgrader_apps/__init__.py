"""Replacements for the classes behind nbgrader's commands, with one module for each command."""
