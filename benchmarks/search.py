"""What `gumbel_search` costs for each simulation, apart from the time in `evaluate`."""

import statistics
import time

from threadpoolctl import threadpool_limits

import potion_agents
from potion_env import GameBatch

GAMES, ROUNDS = 256, 7

agent = potion_agents.load("ppo-v2")
batch = GameBatch.from_deals(range(GAMES), seed=0)
for stop in range(100):  # to decisions from all through a game
    batch.play(agent.act_batch(batch), [row % 100 > stop for row in range(GAMES)])
batch = batch.take(~batch.is_over)


def microseconds(simulations):
    """In the search itself, and in `evaluate`."""
    evaluating = 0.0

    def evaluate(leaves):
        nonlocal evaluating
        started = time.perf_counter()
        evaluation = agent.evaluate(leaves)
        evaluating += time.perf_counter() - started
        return evaluation

    started = time.perf_counter()
    potion_agents.gumbel_search(batch, evaluate, simulations)
    own = time.perf_counter() - started - evaluating
    return [1e6 * seconds / (len(batch) * simulations) for seconds in (own, evaluating)]


print("| simulations | the search, µs each | `ppo-v2`'s `evaluate`, µs each |\n|---|---|---|")
with threadpool_limits(1):
    for simulations in (16, 32, 64, 256):
        rounds = [microseconds(simulations) for _ in range(ROUNDS)]
        own, evaluating = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {simulations} | {own:.1f} | {evaluating:.0f} |")
