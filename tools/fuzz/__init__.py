"""A differential fuzzer: random kernels against plain Python, and the CPU against the GPU."""
