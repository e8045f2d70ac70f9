"""Commands for developing lanewise; they are not installed with it."""
