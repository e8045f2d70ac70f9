"""One record per built-in."""
