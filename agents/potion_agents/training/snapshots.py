"""A run's snapshots: each is rated while training goes on, and then written to the folder."""

import collections
import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import loky
from torch import nn

from potion_env import Agent, Rules

from ..arena.chunk import play_chunk
from ..arena.entrant import Entrant, enter, same_agents
from ..arena.match import Match
from ..arena.report import with_interval
from ..arena.results import Results
from ..arena.scheduling import explaining_stops
from ..arena.workers import Inline, LocalWorkers, Workers, open_workers
from ..experiments.logs import GAMES, HIGH, LOW, MARGIN, WIN_RATE
from ..generators import keeping_global_generators
from ..loading import maker_from_weights
from ..models.weights import Weights
from ..tables import aligned
from .checks import Trial
from .folder import Checkpoint, RunFolder
from .plan import Plan

Row: TypeAlias = dict[str, float]
Callback: TypeAlias = Callable[[Row], Any]

ANCHORS = "random", "greedy", "planner:samples=1,width=2,plans=4"
# Training deals come from 63-bit seeds drawn at random, so they meet neither of these.
_RATING_SEED, _REPORT_SEED = 10**12 + 1, 10**12 + 2
_BACKLOG = 3  # snapshots that may await their ratings
_WORKER_START_SECONDS = 3.0


class Rating:
    """A match that is handed to the workers whole, so that no thread here need wait for it."""

    def __init__(self, pair: tuple[Entrant, ...], rules: Rules, games: int, seed: int, on: Workers):
        self._executor = on.executor
        # Without workers it is played now, and must leave the learner's random numbers alone.
        with keeping_global_generators(), explaining_stops(pair, on.executor, None):
            match = self._match = Match(pair, rules, games, seed, same_as=same_agents(pair))
            self.chunks = [on.submit(play_chunk, match, deals) for deals in match.chunks()]

    def results(self) -> Results:
        with explaining_stops(self._match.entrants, self._executor, None):
            return Results(self._match, [chunk.result().result for chunk in self.chunks])


@dataclasses.dataclass(frozen=True)
class _Snapshot:
    row: Row
    weights: Weights
    kept: dict[str, bytes]
    ratings: dict[str, Rating]  # the last is against the anchor that chooses the best snapshot

    def is_rated(self) -> bool:
        return all(chunk.done() for each in self.ratings.values() for chunk in each.chunks)


@dataclasses.dataclass
class Snapshots:
    folder: RunFolder
    plan: Plan
    saved: Checkpoint
    opponents: dict[str, Entrant]  # those that are loaded already, by name
    callback: Callback | None
    stack: contextlib.ExitStack | None  # to keep a worker on, if it may start one
    workers: Workers = dataclasses.field(default_factory=lambda: Workers(Inline(), 1))
    trial: Trial | None = None  # for a network of the user's
    stopped: bool = False  # by the callback
    _pending: collections.deque[_Snapshot] = dataclasses.field(default_factory=collections.deque)
    _has_all_workers: bool = False
    _stalled: float = 0.0  # seconds, in rating games

    @property
    def last_steps(self) -> int:
        rows = [self._pending[-1].row] if self._pending else self.saved.rows
        return int(rows[-1]["steps"]) if rows else 0

    def all_workers(self) -> Workers:
        """Those that are asked for, or else one for each core. They play the ratings too."""
        if self.stack and not self._has_all_workers:
            workers, scheduler = self.plan.settings.workers, self.plan.settings.scheduler
            self.workers = self.stack.enter_context(open_workers(None, workers, scheduler))
            self._has_all_workers = True
        return self.workers

    def is_due(self, steps: int) -> bool:
        """At first the gaps double, since most is learned early."""
        interval, last = self.plan.values["snapshot_steps"], self.last_steps
        return bool(steps - last >= min(interval, max(last, interval / 16)))

    def _rate(self, agent: Agent, opponent: str, rules: Rules, games: int, seed: int) -> Rating:
        slow = self._stalled > _WORKER_START_SECONDS and isinstance(self.workers.executor, Inline)
        if slow and self.stack and loky.cpu_count() > 1:
            self.workers = Workers(self.stack.enter_context(LocalWorkers(1)), 4)
        started, other = (
            time.monotonic(),
            self.opponents.get(opponent) or Entrant.built_in(opponent),
        )
        rating = Rating(
            enter({"the learner": agent, opponent: other}), rules, games, seed, self.workers
        )
        self._stalled += time.monotonic() - started
        return rating

    def take(
        self,
        row: Row,
        weights: Weights,
        kept: dict[str, bytes],
        network: nn.Module,
        agent: Agent,
        anchors: list[str],
    ) -> None:
        """Start rating the agent against the anchors, always on the same deals."""
        if self.trial:
            self.trial.require_saved_whole(network)
        on = self.plan.rules[0], self.plan.settings.rating_games, _RATING_SEED
        ratings = {name: self._rate(agent, name, *on) for name in anchors}
        self._pending.append(_Snapshot(row, weights, kept, ratings))

    def write(self, wait: bool) -> None:
        """Those that are rated, in order. After a stop, the folder stays as it was at that row."""
        pending = self._pending
        while pending and not self.stopped:
            if not (wait or len(pending) > _BACKLOG or pending[0].is_rated()):
                return
            self._write(snapshot := pending.popleft())
            self.stopped = bool(self.callback and self.callback(dict(snapshot.row)))

    def _write(self, snapshot: _Snapshot) -> None:
        folder, settings, row = self.folder, self.plan.settings, snapshot.row
        for anchor, rating in snapshot.ratings.items():
            results = rating.results()
            row[GAMES + anchor] = results.games
            estimates = {WIN_RATE + anchor: results.win_rate(), MARGIN + anchor: results.margin()}
            for name, estimate in estimates.items():
                row[name], row[LOW + name], row[HIGH + name] = estimate
            folder.plot(int(row["steps"]), {name: row[name] for name in estimates})

        # The best agent is the latest whose margin is not clearly below the highest so far.
        # Ratings measure the plain game, so they cannot choose the best one for another task.
        margin, _, high = results.margin()
        if (
            settings.reward
            or settings.starts
            or high >= self.saved.best
            or not folder.best.exists()
        ):
            snapshot.weights.save(folder.best)
        snapshot.weights.save(folder.latest)
        if settings.keep_snapshots:
            snapshot.weights.save(folder.snapshot(int(row["steps"])))
        self.saved = Checkpoint(
            snapshot.kept, [*self.saved.rows, row], max(self.saved.best, margin)
        )
        folder.write_checkpoint(self.saved)
        folder.write_logs(self.saved.rows)

    def status(self) -> str:
        last = self.saved.rows[-1] if self.saved.rows else {}
        rates = [name for name in last if name.startswith(WIN_RATE) and not math.isnan(last[name])]
        return f", {rates[-1].partition(':')[0]} {last[rates[-1]]:.0%}" if rates else ""

    def report(self) -> str:
        """The best agent's results on deals that neither trained it nor chose it."""
        rows, games = (
            [["against", "players", "games", "win rate", "margin"]],
            self.plan.settings.final_games,
        )
        weights = dataclasses.replace(Weights.load(self.folder.best, True), code=self.plan.code)
        best, self._stalled = maker_from_weights(weights)(), 0
        for players in dict.fromkeys(each.players for each in self.plan.rules):
            rules = next(each for each in self.plan.rules if each.players == players)
            for opponent in dict.fromkeys(["random", "greedy", "planner", *self.opponents]):
                results = self._rate(best, opponent, rules, games, _REPORT_SEED).results()
                rates = results.win_rate()._asdict(), results.margin()._asdict()
                counts = str(rules.players), f"{results.games:,}"
                rows.append([opponent, *counts, *map(with_interval, rates, (".1%", "+.1f"))])
        heading = f"{self.folder.best}, on unseen deals with seats rotated (95% intervals):"
        return f"{heading}\n{aligned(rows)}"
