"""One call on plain arrays: its checked arguments, its launch, and running it."""
