"""`turn_tasks`: starts of turns from real play, as prompts."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from potion_env import ACTIONS, Game, GameBatch, Rules
from potion_env.envs.player import Player, ShownGames, draw_seed
from potion_env.render.prompt import prompt
from potion_env.rules import resolve
from potion_env.utils.checks import choice, whole
from potion_env.utils.memory import require_memory

from ..loading import load_built_in

# The fewest and the most potions that were drunk in the turn, as it was really played.
LEVELS = {"easy": (0, 0), "medium": (1, 2), "hard": (3, np.inf)}

_PLAYER = "planner-v1"
_GAMES = 16  # that are played side by side
_ROUNDS = 12  # few games are longer, but one that stalls would have hundreds of dull turns
_PER_GAME = 4  # tasks at most, since the turns of one game are alike
_STREAM = 0x7A5C  # so that no seed deals the games that it does in a match, or in the benchmark
_PATIENCE = 8  # batches without a task, after which the rules are taken to have none
_TASK_BYTES = 20_000
_DRINKS = np.array([action.verb == "drink" for action in ACTIONS])

_HOW = """\
You may reason first. End with one line that starts with "Move:" and then names all the moves of \
your turn, with commas between them. The first must be one of those that are listed below. You \
will not be asked again: your turn counts up to its first move that cannot be played, so say done \
only if more could be chosen. If you make no regular pick, a poor one is made for you."""


def _turns(rules: Rules, rng: np.random.Generator) -> list[list[tuple[Game, int]]]:
    """For each of some new games: the start of every turn, and the potions drunk in it."""
    batch = GameBatch.from_deals(range(_GAMES), seed=draw_seed(rng), rules=rules, autoreset=False)
    player = Player(load_built_in(_PLAYER, draw_seed(rng)), ShownGames(batch))
    turns: list[list[tuple[Game, int]]] = [[] for _ in range(_GAMES)]
    previous = np.full(_GAMES, -1)  # the seat of the latest turn
    while (moving := ~batch.is_over & (batch.round <= _ROUNDS)).any():
        seats, actions = batch.current_player, player.choose(batch, moving, draw_seed(rng))
        for row in (moving & batch.is_turn_start & (seats != previous)).nonzero()[0].tolist():
            turns[row].append((batch[row], 0))
            previous[row] = seats[row]
        for row in (moving & (batch.phase == "turn") & _DRINKS[actions]).nonzero()[0].tolist():
            start, drunk = turns[row][-1]
            turns[row][-1] = start, drunk + 1
        batch.play(actions, moving)
    return turns


def _starts(rules: Rules, rng: np.random.Generator, level: str | None) -> Iterator[Game]:
    fewest, most = LEVELS[level] if level else (0, np.inf)
    barren = 0
    while barren < _PATIENCE:
        found: list[Game] = []
        for turns in _turns(rules, rng):
            fitting = [start for start, drunk in turns if fewest <= drunk <= most]
            found += [fitting[n] for n in rng.permutation(len(fitting))[:_PER_GAME]]
        # What the game really hid is left behind, so not even the position can give it away.
        yield from [found[n].determinize(draw_seed(rng)) for n in rng.permutation(len(found))]
        barren = 0 if found else barren + 1
    raise ValueError(f"{_PATIENCE * _GAMES} games under these rules had no {level} turn")


def turn_tasks(
    count: int,
    seed: int = 0,
    *,
    difficulty: str | None = None,
    rules: Rules | None = None,
    **options: Any,
) -> list[dict[str, str]]:
    """Single turns for a language model, from games of `planner-v1` against itself.

    Each has a "prompt" for the model, and a "position" as JSON for `score_turn`.

    At most four come from one game, all from its first twelve rounds. `starts` takes a position as
    it is, and `Game.from_dict` after `json.loads`.

    Args:
        count: how many. A longer list starts with the shorter one.
        seed: each has games of its own, which are not the benchmark's.
        difficulty: "easy", "medium" or "hard", for turns in which the planner drank no potion, one
            or two, or more. By default they come as they do in play.
        rules: the options; by default the base game for two.
        options: any option of `Rules`.
    """
    count, rules = whole(count, "count", 0, 10**9), resolve(rules, options, turn_tasks)
    level = None if difficulty is None else choice(difficulty, "difficulty", LEVELS)
    require_memory(count * _TASK_BYTES, f"{count:,} tasks", "ask for fewer")
    rng = np.random.default_rng([_STREAM, whole(seed, "seed", 0)])
    return [
        {"prompt": prompt(game, True, how=_HOW), "position": json.dumps(game.to_dict())}
        for game in itertools.islice(_starts(rules, rng, level), count)
    ]
