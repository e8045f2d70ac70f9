"""The public callables."""
