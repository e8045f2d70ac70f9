"""Turns a graph into the graph of its derivative."""
