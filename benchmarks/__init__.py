"""Times lanewise beside each installed peer on the same work: `python -m benchmarks`."""
