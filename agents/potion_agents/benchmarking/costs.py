"""What the benchmark would cost a text agent, from a few games that built-in agents play for it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from potion_env import Agent, Game
from potion_env.utils.checks import flag

from ..analysis.story import TurnId
from ..arena.chunk import play_chunk
from ..arena.entrant import Entrant, enter_one
from ..arena.match import Match
from ..arena.report import with_interval
from ..arena.statistics import Estimate
from ..loading import load_built_in
from ..tables import aligned
from ..text.agent import Question, TextAgent
from .running import chosen, matches_of

# For an estimate and its two ends: who plays, and whether a reply has the whole turn.
_STYLES = ("random-v1", False), ("greedy-v1", True), ("planner-v1", False)
_GAMES, _PUZZLES = 6, 16  # of each task, in each style
_MOST_ROUNDS = 30  # or one game that stalls would outweigh the rest


def reply_like(adviser: Agent, game: Game, whole_turn: bool = True) -> str:
    """An agent cannot read a prompt, so it looks at the game, with a guess at what is hidden."""
    guess, moves = game.determinize(0), list[str]()
    while not moves or (whole_turn and TurnId.of(guess) == TurnId.of(game)):
        moves.append(guess.action_names[adviser.act(guess)])
        guess.play(moves[-1])
    return f"Move: {', '.join(moves)}"


class _StandIn(TextAgent):
    def __init__(self, rules: bool, adviser: str, whole_turns: bool) -> None:
        super().__init__(str, concurrency=1, rules=rules)
        self._adviser, self._whole_turns = load_built_in(adviser, 0), whole_turns
        self.characters = 0

    def _reply_to(self, question: Question, asked: str) -> str:
        self.characters += len(asked)
        return reply_like(self._adviser, question.game, self._whole_turns)


def _usage(match: Match, stand_in: _StandIn) -> tuple[float, float]:
    """Calls and characters. The strong opponents end a game about as soon as `planner` does."""
    opponents = (
        each if each.identity == "greedy-v1" else Entrant.built_in("planner-v1")
        for each in match.entrants[1:]
    )
    entrants = Entrant("stand-in", "stand-in", lambda: stand_in), *opponents
    sample = dataclasses.replace(match, entrants=entrants, games=_PUZZLES)
    if len(entrants) > 1:
        rules = dataclasses.replace(
            match.rules, max_rounds=min(match.rules.max_rounds, _MOST_ROUNDS)
        )
        sample = dataclasses.replace(sample, games=_GAMES, rules=rules)
    play_chunk(sample, range(sample.deals))
    scale = match.deals / sample.deals
    return scale * stand_in.counts["calls"], scale * stand_in.characters


def _estimate(by_style: Any) -> dict[str, float]:
    rounded = [int(float(f"{value:.2g}")) for value in by_style]  # it is no more exact than that
    return Estimate(rounded[0], min(rounded), max(rounded))._asdict()


class Costs:
    """What `benchmark_costs` returns. Print it, or read these.

    Attributes:
        calls, characters: an `Estimate` of each, for all the prompts. It is for random moves, one
            in each reply; its ends are for `greedy`'s whole turns and `planner`'s single moves.
    """

    def __init__(self, tasks: list[dict[str, Any]], usage: Any, retries: int) -> None:
        """`usage` is (tasks, 2, styles): the calls and the characters."""
        keys, self._retries = ("calls", "characters"), retries
        self._tasks: list[dict[str, Any]] = [
            task | dict(zip(keys, map(_estimate, own), strict=True))
            for task, own in zip(tasks, usage, strict=True)
        ]
        totals = dict(zip(keys, map(_estimate, np.sum(usage, axis=0)), strict=True))
        self._total: dict[str, Any] = {"games": sum(task["games"] for task in tasks), **totals}
        self.calls, self.characters = (Estimate(**self._total[key]) for key in keys)

    def to_dict(self) -> dict[str, Any]:
        """All that printing shows, as JSON values."""
        return self._total | {"tasks": self._tasks}

    def __repr__(self) -> str:
        rows = [["task", "games", "calls", "characters of prompts"]] + [
            [task["name"], f"{task['games']:,}"]
            + [with_interval(task[key], ",") for key in ("calls", "characters")]
            for task in [*self._tasks, {"name": "in all"} | self._total]
        ]
        return (
            f"About {self.calls.value:,} calls and {self.characters.value:,} characters of "
            f"prompts. No call was made.\n\n{aligned(rows)}\n\n"
            "That is for a weak model that names one move in each reply.\n"
            "The brackets go from greedy's whole turns to planner's single moves.\n"
            f"Bad replies can make it {1 + self._retries} times as much. "
            "Failed calls, and the text of the replies, come on top."
        )


def benchmark_costs(
    agent: Any, *, quick: bool = False, tasks: str | Sequence[str] | None = None
) -> Costs:
    """Estimate the calls and characters that `benchmark` would take. It makes no call.

    It takes no account of what a folder already holds.

    Args:
        agent: a `TextAgent`, or its name as module:attribute.
        quick, tasks: as for `benchmark`.
    """
    entrant = enter_one(agent)
    if not isinstance(model := entrant.fresh_agent(), TextAgent):
        raise ValueError(f"a dry run counts the calls of a TextAgent, and {entrant.name} is none")
    entries = chosen(matches_of(entrant, flag(quick, "quick")), tasks)
    usage = [
        np.transpose([_usage(entry.match, _StandIn(model._rules, *style)) for style in _STYLES])
        for entry in entries
    ]
    named = [{"name": entry.key, "games": entry.games} for entry in entries]
    return Costs(named, usage, model._retries)
