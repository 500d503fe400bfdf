"""Where training on a GPU differs from that on a CPU. Each function here serves both."""
