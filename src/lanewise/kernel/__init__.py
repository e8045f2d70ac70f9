"""Ties one call together."""
