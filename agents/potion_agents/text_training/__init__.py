"""Training language models on the game: in whole games, or in single turns."""
