"""A training run from top to bottom: learn, rate, checkpoint, and report."""

import collections
import copy
import dataclasses
import math
import time
from concurrent.futures import Future
from typing import Any, cast

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from potion_env import Rules
from potion_env.engine.api import seconds_compiling

from ..arena.entrant import Entrant, enter
from ..arena.report import with_interval
from ..arena.results import Results
from ..arena.running import compare
from ..arena.workers import Workers
from ..experiments.logs import GAMES, HIGH, LOW, MARGIN, WIN_RATE
from ..loading import maker_from_weights
from ..models.weights import Tensors, Weights
from ..tables import aligned
from .background import Background
from .folder import RunFolder, state_of
from .learner import Learner, Setup, learn_once
from .side_by_side import BAR

# Training deals come from 63-bit seeds drawn at random, so they meet neither of these.
_RATING_SEED, _REPORT_SEED = 10**12 + 1, 10**12 + 2
_BACKLOG = 3  # snapshots that may await their ratings while training goes on


@dataclasses.dataclass(frozen=True)
class _Snapshot:
    """The learner at one moment. It is written once its rating games are over."""

    row: dict[str, float]
    weights: Weights
    tensors: Tensors
    saved: Any
    ratings: Future[dict[str, Results]]


def _play(pair: tuple[Entrant, ...], games: int, rules: Rules, seed: int, on: Workers) -> Results:
    entrants = {entrant.name: entrant for entrant in pair}
    return compare(entrants, games, rules=rules, seed=seed, executor=on.executor, workers=on.window)


class Run:
    def __init__(
        self, folder: RunFolder, setup: Setup, learner: Learner, background: Background
    ) -> None:
        self.folder, self.setup = folder, setup
        self.learner, self._background = learner, background
        # Ratings measure the plain game, so they cannot choose the best agent for another task.
        self._keeps_latest = bool(setup.task.reward or setup.task.starts)
        self._pending: collections.deque[_Snapshot] = collections.deque()
        self.settings, self.rules, self.workers = setup.settings, setup.rules, setup.workers
        self.rows: list[dict[str, float]] = []  # one for each snapshot
        self.steps, self.seconds, self.best = 0, 0.0, -math.inf
        self.cpu_seconds = 0.0  # of learning and its games, in any process; not of ratings
        self.opponents = {name: entrant.identity for name, entrant in learner.entrants.items()}

    def restore(self) -> None:
        folder, learner = self.folder, self.learner
        tensors, about = folder.read_checkpoint(learner.network, learner.optimizer)
        learner.restore(tensors, about["learner"])
        self.rows, self.best = about["rows"], about["best"]
        self.steps, self.seconds = int(self.rows[-1]["steps"]), self.rows[-1]["seconds"]
        self.cpu_seconds = self.rows[-1].get("cpu_seconds", math.nan)  # older runs did not count
        folder.write_logs(self.rows)  # the run may have stopped before it could
        if [*about.get("opponents", self.opponents).values()] != [*self.opponents.values()]:
            raise ValueError(
                f"the opponent {self.settings.opponent} has changed since the checkpoint, so the "
                "run's results would be against two agents: put it back as it was, "
                f"or start a new run with --init {folder.latest}"
            )

    def start(self) -> None:
        rng = np.random.default_rng([self.settings.seed, self.steps])
        torch.manual_seed(int(rng.integers(2**63)))
        self.learner.start(rng)

    def _pair(self, agent: Any, opponent: str) -> tuple[Entrant, ...]:
        other = self.learner.entrants.get(opponent) or Entrant.built_in(opponent)
        return enter({"the learner": agent, opponent: other})

    def learn(self, show: bool) -> None:
        settings, learner = self.settings, self.learner
        started, done = time.monotonic() - self.seconds, settings.progress(self.steps, self.seconds)
        self.folder.drop_snapshots_after(self.steps)
        with (
            self.folder.open_board(self.steps) as board,
            tqdm(
                total=1.0, initial=min(done, 1), bar_format=BAR, disable=not show, mininterval=2
            ) as bar,
        ):
            while done < 1:
                self.cpu_seconds -= self._cpu_clock()
                steps, losses = learn_once(learner, done)
                self.cpu_seconds += self._cpu_clock()
                if not all(each.isfinite().all() for each in learner.network.parameters()):
                    raise RuntimeError(
                        f"training diverged after step {self.steps:,}: the weights are no longer "
                        "finite, so start again with a lower --learning-rate"
                    )
                self.steps, self.seconds = self.steps + steps, time.monotonic() - started
                done = settings.progress(self.steps, self.seconds)
                if done >= 1 or self._snapshot_is_due():
                    self._pending.append(self._take_snapshot(losses))
                while self._pending and (
                    self._pending[0].ratings.done() or done >= 1 or len(self._pending) > _BACKLOG
                ):
                    self._write(self._pending.popleft(), board)
                for name, value in losses.items():
                    board.add_scalar(name, value, self.steps)
                bar.set_postfix_str(self._status(), refresh=False)
                bar.update(min(done, 1) - bar.n)

    def _cpu_clock(self) -> float:
        return time.process_time() - seconds_compiling() + self.workers.cpu_seconds

    def _snapshot_is_due(self) -> bool:
        """At first the gaps double, since most is learned early."""
        interval = cast(int, self.settings.snapshot_steps)
        rows = [self._pending[-1].row] if self._pending else self.rows
        last = rows[-1]["steps"] if rows else 0
        return self.steps - last >= min(interval, max(last, interval / 16))

    def _status(self) -> str:
        status = f"{self.steps:,} steps at {self.steps / self.seconds:,.0f}/s"
        target = self.learner.target
        if self.rows and WIN_RATE + target in self.rows[-1]:
            status += f", wins {self.rows[-1][WIN_RATE + target]:.0%} against {target}"
        return status

    def _take_snapshot(self, losses: dict[str, float]) -> _Snapshot:
        """Start rating the learner against the anchors, always on the same deals."""
        learner, agent = self.learner, self.learner.agent()
        pairs = {name: self._pair(agent, name) for name in (*learner.anchors, learner.target)}
        games, rules = self.settings.rating_games, self.rules[0]
        ratings = self._background.submit(
            lambda workers: {
                name: _play(pair, games, rules, _RATING_SEED, workers)
                for name, pair in pairs.items()
            }
        )
        learner.snapshot(self.steps)
        tensors, saved = learner.save()
        tensors = state_of(learner.network, learner.optimizer) | tensors
        row = {"steps": self.steps, "seconds": self.seconds, **losses}
        if not math.isnan(self.cpu_seconds):
            row["cpu_seconds"] = self.cpu_seconds
        return _Snapshot(row, learner.weights(), *copy.deepcopy((tensors, saved)), ratings)

    def _write(self, snapshot: _Snapshot, board: SummaryWriter) -> None:
        """Wait for its ratings, then log it and checkpoint it."""
        folder, row, ratings = self.folder, snapshot.row, snapshot.ratings.result()
        for anchor, results in ratings.items():
            row[GAMES + anchor] = results.games
            estimates = {WIN_RATE + anchor: results.win_rate(), MARGIN + anchor: results.margin()}
            for name, estimate in estimates.items():
                row[name], row[LOW + name], row[HIGH + name] = estimate
                board.add_scalar(name, row[name], int(row["steps"]))
        self.rows.append(row)

        # The best agent is the latest whose margin is not clearly below the highest so far.
        margin, _, high = ratings[self.learner.target].margin()
        if self._keeps_latest or high >= self.best or not folder.best.exists():
            snapshot.weights.save(folder.best)
        self.best = max(self.best, margin)
        snapshot.weights.save(folder.latest)
        if self.settings.keep_snapshots:
            snapshot.weights.save(folder.snapshot(int(row["steps"])))
        about = {
            "rows": self.rows,
            "best": self.best,
            "learner": snapshot.saved,
            "opponents": self.opponents,
        }
        folder.write_checkpoint(snapshot.tensors, about)
        folder.write_logs(self.rows)

    def report(self) -> str:
        """The best agent's results on deals that neither trained it nor chose it."""
        rows = [["against", "players", "games", "win rate", "margin"]]
        best = maker_from_weights(Weights.load(self.folder.best, allow_import=True))()
        for players in dict.fromkeys(each.players for each in self.rules):
            rules = next(each for each in self.rules if each.players == players)
            for opponent in dict.fromkeys(self.learner.final_opponents):
                games = self.settings.final_games
                pair = self._pair(best, opponent)
                results = _play(pair, games, rules, _REPORT_SEED, self.workers)
                rates = results.win_rate()._asdict(), results.margin()._asdict()
                counts = str(rules.players), f"{results.games:,}"
                rows.append([opponent, *counts, *map(with_interval, rates, (".1%", "+.1f"))])
        heading = f"{self.folder.best}, on unseen deals with seats rotated (95% intervals):"
        return f"{heading}\n{aligned(rows)}"
