"""A batched tree search: every legal move of the root is tried in many determinizations at once."""

import numpy as np

import potion_agents
from potion_env import Game, GameBatch

SAMPLES = 8
greedy = potion_agents.load("greedy")


def choose(game: Game, seed: int) -> int:
    """Expand the root, finish every game with greedy play, and take the best mean margin."""
    moves, me = np.array(game.legal_actions()), game.current_player
    root = GameBatch.from_games([game])
    samples = root.take([0] * SAMPLES).determinize(seed)
    nodes = samples.take(np.tile(np.arange(SAMPLES), len(moves)))  # the same samples for each move
    nodes.play(np.repeat(moves, SAMPLES))
    while not nodes.is_over.all():
        nodes.play(greedy.act_batch(nodes, ~nodes.is_over))
    margins = nodes.margins[:, me]
    return int(moves[margins.reshape(len(moves), SAMPLES).mean(axis=1).argmax()])


game = Game(seed=0)
for step in range(10_000):
    if game.is_over:
        break
    game.play(choose(game, step) if game.current_player == 0 else greedy.act(game))
print(f"search {game.scores[0]}, greedy {game.scores[1]}")
