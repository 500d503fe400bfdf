"""The figures of the manual's pages on language models. Built-in agents stand in for a model."""

import argparse
import asyncio
import functools
import json
import time

import numpy as np

import potion_agents
from potion_agents.arena.statistics import mean_interval
from potion_agents.benchmarking.costs import reply_like
from potion_env import Game, GameBatch

SEED = 2031
AGENTS = "random-v1", "greedy-v1", "planner-v1", "champion-v3"
COPIER = "the largest pick alone"
GROUP = 8  # replies to one task


def largest_pick(game):
    """The prompt lists it, so a model needs no skill to find it."""
    cells = [game.action_names[n] for n in game.legal_actions() if game.actions[n].cell]
    return f"Move: {max(cells, key=lambda cell: game.preview(cell).sum(), default='end')}"


def table(heads, rows):
    for row in [heads, ["---"] * len(heads)]:
        print(f"| {' | '.join(row)} |")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def calls(games):
    def a_turn(name, whole_turn):
        adviser, rates = potion_agents.load(name, seed=0), []
        for game in GameBatch.from_deals(range(games), seed=SEED):
            agent = potion_agents.TextAgent(lambda _, g=game: reply_like(adviser, g, whole_turn))
            while game.phase == "draft":
                game.play(adviser.act(game))
            while not game.is_over:
                game.play(agent.act(game))
            rates.append(agent.counts["calls"] / (game.round * game.rules.players))
        return f"{np.mean(rates):.1f}"  # by game, or one that stalls would outweigh the rest

    rows = ([f"`{name}`", a_turn(name, True), a_turn(name, False)] for name in AGENTS[1:])
    table(["playing like", "calls a turn, in whole turns", "in single moves"], rows)


def episodes(games):
    def row(name, opponent):
        adviser, env = potion_agents.load(name, seed=0), potion_agents.TextEnv(opponents=opponent)
        sizes, rounds = [], []
        for seed in range(SEED, SEED + games):
            size = len(env.reset(seed=seed)[0])
            while not env.game.is_over:
                size += len(env.step(reply_like(adviser, env.game))[0])
            sizes.append(size)
            rounds.append(env.game.round)
        over = [f"{n} rounds" for n, size in zip(rounds, sizes, strict=True) if size > 40_000]
        figures = (f"{x:,.0f}" for x in np.percentile(sizes, [50, 95, 100]))
        return [f"`{name}`", f"`{opponent}`", *figures, ", ".join(over) or "none"]

    pairs = [(name, "planner-v1") for name in AGENTS] + [("greedy-v1",) * 2]
    heads = ["playing like", "against", "median", "95th percentile", "most", "over 40,000"]
    table(heads, (row(*pair) for pair in pairs))


def turns(count):
    @functools.cache
    def tasks(level):
        found = potion_agents.turn_tasks(count, SEED, difficulty=level)
        return [task["position"] for task in found]

    def mean_score(name, level):
        games = [Game.from_dict(json.loads(position)) for position in tasks(level)]
        if name == COPIER:
            replies = map(largest_pick, games)
        else:
            replies = map(functools.partial(reply_like, potion_agents.load(name, seed=0)), games)
        scores = np.array(list(map(potion_agents.score_turn, tasks(level), replies)))
        return "{:.2f} ({:.2f}-{:.2f})".format(*mean_interval(scores))

    levels, names = (None, "easy", "medium", "hard"), (AGENTS[0], COPIER, *AGENTS[1:])
    rows = ([level or "all", *(mean_score(name, level) for name in names)] for level in levels)
    table(["tasks", *names], rows)

    started, fresh = time.perf_counter(), potion_agents.turn_tasks(count, SEED + 1)
    print(f"{count / (time.perf_counter() - started):.0f} tasks made a second")
    random, seconds = potion_agents.load("random", seed=0), 0.0
    for task in fresh:
        group = [
            reply_like(random, Game.from_dict(json.loads(task["position"]))) for _ in range(GROUP)
        ]
        started = time.perf_counter()
        for reply in group:
            potion_agents.score_turn(task["position"], reply)
        seconds += time.perf_counter() - started
    print(f"{GROUP * count / seconds:.0f} replies scored a second, in groups of {GROUP}")


def flight(concurrency):
    def row(games):
        rng, spans = np.random.default_rng(SEED), []

        async def complete(prompt):
            started = time.perf_counter()
            await asyncio.sleep(rng.lognormal(0, 0.4))  # about a second
            spans.append((started, time.perf_counter()))
            return f"Move: {rng.choice(prompt.splitlines()[-1].split(', '))}"

        agent = potion_agents.TextAgent(complete, concurrency=concurrency)
        potion_agents.compare([agent, "planner-v1"], games, seed=SEED)
        starts, ends = np.array(spans).T
        in_flight = np.arange(1, len(spans) + 1) - np.searchsorted(ends, np.sort(starts))
        mean = (ends - starts).sum() / (ends.max() - starts.min())
        return [str(games), str(in_flight.max()), f"{mean:.0f}"]

    heads = ["games", "most calls in flight", "on average"]
    table(heads, (row(times * concurrency) for times in (1, 4, 8)))


PARTS = {
    "calls": (calls, 40),
    "episodes": (episodes, 100),
    "turns": (turns, 300),
    "flight": (flight, 64),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=PARTS)
parser.add_argument("--size", type=int, help="games, tasks or calls at once")
args = parser.parse_args()
measure, size = PARTS[args.part]
measure(args.size or size)
