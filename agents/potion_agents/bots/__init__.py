"""The agents: thin shells over `kernels`."""
