"""Measures the error of every inexact built-in: `python -m tools.accuracy --help`."""
