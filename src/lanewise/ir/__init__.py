"""Dtypes, promotion, and the graph that every stage reads and writes."""
