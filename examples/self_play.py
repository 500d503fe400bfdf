"""Collect self-play trajectories, one for each seat of each game."""

import numpy as np

from potion_env import GameBatch

GAMES, PLAYERS = 32, 3
rng = np.random.default_rng(0)


def policy(observations, masks):
    """Your network goes here. This one is uniform over the legal actions."""
    return np.where(masks, rng.random(masks.shape), -1).argmax(axis=1)


batch = GameBatch(GAMES, players=PLAYERS, seed=0, reward="margin")
step = batch.reset()
running = [[[] for _ in range(PLAYERS)] for _ in range(GAMES)]
finished = []

while len(finished) < GAMES * PLAYERS:
    actions = policy(step.observation, step.action_mask)
    for game, seat in enumerate(step.current_player):
        seen = {"observation": step.observation[game], "mask": step.action_mask[game]}
        running[game][seat].append(seen | {"action": actions[game], "reward": 0.0})
    step = batch.step(actions)

    # A seat's reward belongs to its own latest action, whoever's move paid it out.
    for game, seat in np.argwhere(step.rewards):
        if running[game][seat]:  # from a start, a seat may be paid before it has moved
            running[game][seat][-1]["reward"] += step.rewards[game, seat]

    for game, final, margins in zip(
        step.final_indices, step.final, step.final.margins, strict=True
    ):
        for seat, moves in enumerate(running[game]):
            finished.append(
                {
                    "moves": moves,
                    "last_observation": final.observe(seat),  # to bootstrap from, if truncated
                    "truncated": step.truncated[game],
                    "margin": margins[seat],
                }
            )
        running[game] = [[] for _ in range(PLAYERS)]

print(f"{len(finished)} trajectories, {sum(len(t['moves']) for t in finished):,} decisions")
