"""Infrastructure for the kernels: JIT compilation, intrinsics, thread pools, progress display and atomic writes."""
