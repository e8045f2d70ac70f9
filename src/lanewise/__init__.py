"""Fused elementwise kernels from scalar Python functions."""
