"""Hand-made play: the random and greedy agents, and the hand-made value."""

from potion_env.agent import RandomAgent  # it lives there as the environments' default opponent

__all__ = ["RandomAgent"]
