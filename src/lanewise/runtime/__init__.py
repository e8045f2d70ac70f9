"""LLVM, the disk cache, the CUDA driver and the C launcher."""
