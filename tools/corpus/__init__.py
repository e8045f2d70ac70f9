"""Puts `lw.kernel` on other packages' functions, unchanged, and compares the results."""
