"""What makes training fast on a GPU. On a CPU, none of it does anything."""
