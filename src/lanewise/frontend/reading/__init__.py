"""Reads a function: its syntax tree, or its behaviour where it has no source."""
