"""Positions, games and checks that several test files share."""

import contextlib
import csv
import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import potion_agents
from potion_agents.play.seating import Players
from potion_agents.play.session import Session
from potion_env import Game, Record

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"

VARIANTS = {
    "base": {},
    "ectoplasm": {"ectoplasm": True},
    "mandragora": {"mandragora": True, "players": 3},
    "five": {"players": 5},
    "everything": {"players": 6, "ectoplasm": True},
}
# For tests that take seconds in each: `make test` has one, and `make test-slow` the others.
SLOW_VARIANTS = [
    pytest.param(name, marks=[pytest.mark.slow] * (name != "ectoplasm")) for name in VARIANTS
]
TINY_RUN = {"envs": 16, "rollout": 16, "batch_size": 128, "rating_games": 2, "final_games": 2}


def tiny_run(algo=None, **_):
    """Those of `TINY_RUN` that an algorithm has a use for."""
    unused = ("envs", "rollout") if algo == "value" else ()
    return {name: value for name, value in TINY_RUN.items() if name not in unused}


def logged(column, out="run"):
    """The numbers in a column of a run's `progress.csv`."""
    rows = csv.DictReader(Path(out, "progress.csv").read_text().splitlines())
    return [float(row[column]) for row in rows]


def position(tracks, *desks, **more):
    """A position with a few tiles in the stacks, and idle desks up to the number of players."""
    players = more.get("rules", {}).get("players", 2)
    desks = [*desks, *[{}] * players][:players]
    stacks = [["love-5", "love-6"], ["sands-5"], ["magnetism-6"], [], []]
    return {"tracks": [*tracks, *[""] * 5][:5], "stacks": stacks, "desks": desks} | more


def played(start, *moves, seed=0):
    game = Game.from_dict(start, seed=seed)
    for move in moves:
        game.play(move)
    return game


def legal(game):
    return {game.action_names[action] for action in game.legal_actions()}


def walk(game, seed=0, greedy=0.0):
    """Play to the end, yielding each move before it is made. `greedy` is its share of the moves."""
    rng, agent = random.Random(seed), potion_agents.load("greedy")
    while not game.is_over:
        action = agent.act(game) if rng.random() < greedy else rng.choice(game.legal_actions())
        yield action
        game.play(action)


def midgame(seed=0, moves=60, **rules):
    game = Game(seed=seed, **rules)
    for _ in zip(range(moves), walk(game, seed, greedy=0.5), strict=False):
        pass
    return game


def contents(saved):
    """Every marble and every tile in a position that `to_dict` wrote."""
    burners = [burner for desk in saved["desks"] for burner in desk["brewing"] if burner]
    marbles = [*saved["tracks"], *saved.get("other_tracks", []), saved.get("cauldron", "")]
    marbles += [desk["held"] for desk in saved["desks"]] + [burner["holds"] for burner in burners]
    tiles = [*filter(None, saved["offer"]), *(burner["tile"] for burner in burners)]
    for names in [*saved["stacks"], *(desk["completed"] for desk in saved["desks"])]:
        tiles += names
    return Counter("".join(marbles)), Counter(tiles)


def with_other_secrets(game, seed=0):
    """The same game to its players, with hidden marbles, buried tiles and generator changed."""
    rng, saved = random.Random(seed), game.to_dict()
    sides = [saved["tracks"], saved.get("other_tracks", [])]
    hidden = [marble for tracks in sides for track in tracks for marble in track[9:]]
    rng.shuffle(hidden)
    for tracks in sides:
        tracks[:] = [track[:9] for track in tracks]
    for marble in hidden:
        room = [(side, i) for side in sides for i, track in enumerate(side) if 9 <= len(track) < 16]
        side, i = rng.choice(room)
        side[i] += marble
    shown = 0 if saved["offer"] else 1
    buried = [tile for stack in saved["stacks"] for tile in stack[shown:]]
    rng.shuffle(buried)
    for stack in saved["stacks"]:
        stack[shown:] = [buried.pop() for _ in stack[shown:]]
    return Game.from_dict(saved, seed=seed + 99)


def through_json(value):
    return json.loads(json.dumps(value))


def python(*args, cwd=None, check=True, **environment):
    """Run Python in a new process."""
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


@contextlib.contextmanager
def serving(*arguments):
    command = [
        sys.executable,
        "-m",
        "potion_agents",
        *map(str, arguments),
        "--port=0",
        "--no-browser",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.terminate()


def session_at(game, *agents):
    """A session that goes on from a game. People sit in the seats before the agents'."""
    seats = ["human"] * (game.rules.players - len(agents)) + list(agents)
    return Session(Record(game), seats, Players({}), 0)


def any_legal(masks, rng):
    assert masks.any(axis=-1).all()
    return np.where(masks, rng.random(masks.shape), -1).argmax(axis=-1)


def first_move(game):
    return game.legal_actions()[0]


def games_of(results):
    """All that a match kept about each of its games, less the timings."""
    return {key: column.tolist() for key, column in results._columns.items() if key != "seconds"}


def potion(*args, **settings):
    """Run the command in a new process."""
    return python("-m", "potion_agents", *args, **settings)


def global_generators():
    """The state of the generators of `random`, NumPy and torch."""
    plain, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    return plain, numpy[1].tolist(), numpy[2], sys.modules["torch"].get_rng_state().tolist()


def move(agent, game):
    """The name of the move that an agent, or a built-in one by name, chooses."""
    return game.action_names[
        (potion_agents.load(agent, seed=0) if isinstance(agent, str) else agent).act(game)
    ]


def copy_source(folder):
    for package in (ROOT / "potion_env", ROOT / "agents" / "potion_agents"):
        shutil.copytree(
            package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__")
        )
