"""Constants of the approximations, written by `python -m tools.fitting`."""
