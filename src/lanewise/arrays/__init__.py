"""One adapter per array library."""
