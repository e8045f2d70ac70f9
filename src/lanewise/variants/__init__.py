"""A function with its options, and its typed graph for each set of argument types."""
