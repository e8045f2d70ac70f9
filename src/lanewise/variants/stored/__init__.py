"""A variant as text, which runs again in any process with no source: see docs/export.md.

`capture` makes a `Graph` of a variant, `format` writes and reads one, and `definition` runs it.
"""
