"""The public object, the description of a call, and the kernels derived from a kernel."""
