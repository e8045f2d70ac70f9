"""The versions of the functions that `max_ulp` chooses, which `ops/levels.py` lists.

Each takes its level, 4 or 256, and then its operands, and errs by at most that many ULP. A result
below the least normal number may be 0. Unusual operands go to the usual version, out of line.
docs/accuracy.md has the worst error of each.
"""
