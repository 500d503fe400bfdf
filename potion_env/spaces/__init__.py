"""Actions, the observation's layout and the symmetries, for each variant of the game."""
