"""Autograd, tracers and containers of other libraries."""
