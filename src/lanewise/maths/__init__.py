"""Approximations and other multi-step operations, written in the kernel language."""
