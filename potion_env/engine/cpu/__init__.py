"""The kernels on a CPU: their machine code, threads, and the loops over a batch's rows."""
