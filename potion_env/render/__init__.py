"""Drawing a game, from what the players can see."""
