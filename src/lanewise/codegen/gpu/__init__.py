"""GPU kernels: grids of threads around the element emitter."""
