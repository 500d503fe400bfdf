"""The kernels on an NVIDIA GPU, with a thread for each game. It needs only the driver."""
