"""Hand-made play: the greedy agent and the hand-made value."""
