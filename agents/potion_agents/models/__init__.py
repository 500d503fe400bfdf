"""Trained networks, played with NumPy: their features, their layers and their weights files."""
