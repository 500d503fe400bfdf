"""A training run from top to bottom: learn, rate, checkpoint, and report."""

import contextlib
import dataclasses
import math
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from potion_env import Rules
from potion_env.rules import OPTIONS, resolve
from potion_env.utils.checks import brief, keyed
from potion_env.utils.files import FilePath

from ..arena.report import aligned, with_interval
from ..arena.results import Results
from ..arena.running import compare, require_room
from ..arena.workers import open_workers
from ..generators import keeping_global_generators
from ..models.weights import variant_name
from ..registry import ALGORITHMS, find
from .folder import WIN_RATE, RunFolder
from .learner import Learner, Setup, check_learner, learn_once
from .settings import Settings, with_defaults

# Training deals come from 63-bit seeds drawn at random, so they meet neither of these.
_RATING_SEED, _REPORT_SEED = 10**12 + 1, 10**12 + 2
_MAY_CHANGE = ("minutes", "steps", "device", "threads", "workers", "scheduler", "final_games")


def train(
    out: FilePath,
    settings: Settings | None = None,
    rules: Rules | Sequence[Rules] | None = None,
    *,
    allow_pickle: bool = False,
    progress: bool = True,
) -> Path:
    """Train an agent, and return the path of its best weights.

    Args:
        out: a new or empty folder for the run.
        settings: by default, five minutes of PPO against `greedy`.
        rules: one set, or several of the same variant to train on in turn.
        allow_pickle: whether the opponent may be a Stable-Baselines3 zip, which can run code.
        progress: whether to show a progress bar, and to play and print the closing report.
    """
    if not isinstance(settings, Settings | None):
        raise TypeError(f"settings must be a Settings object, not {brief(settings)}")
    rules = [resolve(each, {}) for each in (rules if isinstance(rules, Sequence) else [rules])]
    variants = {variant_name(each) for each in rules}
    if len(variants) != 1:
        raise ValueError(
            f"one agent trains for one variant, not for {' and '.join(sorted(variants))}"
        )
    folder = RunFolder(out)
    folder.require_empty()
    return _run(folder, settings or Settings(), rules, allow_pickle, progress, new=True)


def resume(
    out: FilePath, *, allow_pickle: bool = False, progress: bool = True, **changes: Any
) -> Path:
    """Continue a run from its checkpoint, and return the path of its best weights.

    Args:
        out: the run's folder.
        allow_pickle, progress: as for `train`.
        changes: a new `minutes`, `steps`, `device`, `threads`, `workers`, `scheduler` or
            `final_games`. Any other setting must be as it was.
    """
    folder = RunFolder(out)
    settings, rules = folder.read_settings()
    saved = dataclasses.asdict(settings)
    for name, value in keyed(changes, "resume", [*saved, *OPTIONS]).items():
        same = _repeats(rules, name, value) if name in OPTIONS else value == saved[name]
        if not (same or name in _MAY_CHANGE):
            raise ValueError(
                f"a resumed run keeps its {name}; it may change {', '.join(_MAY_CHANGE)}"
            )
    changes = {name: value for name, value in changes.items() if name in _MAY_CHANGE}
    if "minutes" in changes or "steps" in changes:
        changes = {"minutes": None, "steps": None} | changes
    return _run(folder, dataclasses.replace(settings, **changes), rules, allow_pickle, progress)


def _repeats(rules: list[Rules], option: str, given: Any) -> bool:
    """Whether an option is given as the run already has it."""
    values = given if option in ("players", "skills") and isinstance(given, list) else [given]
    again = [dataclasses.replace(rules[0], **{option: value}) for value in values]
    return {getattr(each, option) for each in again} == {getattr(each, option) for each in rules}


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device {device!r} cannot be used: {str(error).splitlines()[0]}"
        ) from None


def _run(
    folder: RunFolder,
    settings: Settings,
    rules: list[Rules],
    allow_pickle: bool,
    progress: bool,
    new: bool = False,
) -> Path:
    _check_device(settings.device)
    for each in rules:
        require_room(each, max(settings.rating_games, settings.final_games))
    if new and (unused := settings.unused()):
        warnings.warn(f"--algo {settings.algo} has no use for {', '.join(unused)}", stacklevel=3)
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(threadpool_limits(1, "blas"))
        stack.enter_context(keeping_global_generators())
        torch.set_num_threads(settings.threads)
        torch.manual_seed(settings.seed)
        filled = with_defaults(settings)
        workers = stack.enter_context(open_workers(None, filled.workers, filled.scheduler))
        setup = Setup(filled, rules, workers, allow_pickle)
        run = _Run(folder, setup, find(ALGORITHMS[settings.algo].code)(setup))
        if new:
            # Before the lock, so that a bad start or a faulty learner leaves no folder.
            run.start()
            check_learner(run.learner)
        stack.enter_context(folder.claimed())
        if new:
            folder.require_empty()  # again: another run may have come and gone since
        else:
            run.restore()
            run.start()
        folder.write_settings(settings, rules)
        run.learn(progress)
        if progress:
            print(run.report())
    return folder.best


class _Run:
    def __init__(self, folder: RunFolder, setup: Setup, learner: Learner) -> None:
        self.folder, self.learner = folder, learner
        self.settings, self.rules, self.workers = setup.settings, setup.rules, setup.workers
        self.rows: list[dict[str, float]] = []  # one for each snapshot
        self.steps, self.seconds, self.best = 0, 0.0, -math.inf
        self.opponents = {name: entrant.identity for name, entrant in learner.entrants.items()}

    def restore(self) -> None:
        folder, learner = self.folder, self.learner
        if not folder.checkpoint.exists():
            return
        tensors, about = folder.read_checkpoint(learner.network, learner.optimizer)
        learner.restore(tensors, about["learner"])
        self.rows, self.best = about["rows"], about["best"]
        self.steps, self.seconds = int(self.rows[-1]["steps"]), self.rows[-1]["seconds"]
        folder.write_logs(self.rows)  # the run may have stopped before it could
        if about.get("opponents", self.opponents) != self.opponents:
            self.best = -math.inf
            warnings.warn(
                f"the opponent {self.settings.opponent} has changed since the checkpoint: "
                f"results after step {self.steps:,} are against another agent than those before",
                stacklevel=4,
            )

    def start(self) -> None:
        rng = np.random.default_rng([self.settings.seed, self.steps])
        torch.manual_seed(int(rng.integers(2**63)))
        self.learner.start(rng)

    def _play(self, agent: Any, opponent: str, games: int, rules: Rules, seed: int) -> Results:
        entrants = {"the learner": agent, opponent: self.learner.entrants.get(opponent, opponent)}
        executor, window = self.workers
        return compare(entrants, games, rules=rules, seed=seed, executor=executor, workers=window)

    def learn(self, show: bool) -> None:
        settings, learner = self.settings, self.learner
        started, done = time.monotonic() - self.seconds, settings.progress(self.steps, self.seconds)
        form = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with (
            self.folder.open_board(self.steps) as board,
            tqdm(
                total=1.0, initial=min(done, 1), bar_format=form, disable=not show, mininterval=2
            ) as bar,
        ):
            while done < 1:
                steps, losses = learn_once(learner, done)
                if not all(each.isfinite().all() for each in learner.network.parameters()):
                    raise RuntimeError(
                        f"training diverged after step {self.steps:,}: the weights are no longer "
                        "finite, so start again with a lower --learning-rate"
                    )
                self.steps, self.seconds = self.steps + steps, time.monotonic() - started
                done = settings.progress(self.steps, self.seconds)
                if done >= 1 or self._snapshot_is_due():
                    losses = self._snapshot(losses)
                for name, value in losses.items():
                    board.add_scalar(name, value, self.steps)
                bar.set_postfix_str(self._status(), refresh=False)
                bar.update(min(done, 1) - bar.n)

    def _snapshot_is_due(self) -> bool:
        """At first the gaps double, since most is learned early."""
        interval = cast(int, self.settings.snapshot_steps)
        last = self.rows[-1]["steps"] if self.rows else 0
        return self.steps - last >= min(interval, max(last, interval / 16))

    def _status(self) -> str:
        status = f"{self.steps:,} steps at {self.steps / self.seconds:,.0f}/s"
        target = self.learner.target
        if self.rows and WIN_RATE + target in self.rows[-1]:
            status += f", wins {self.rows[-1][WIN_RATE + target]:.0%} against {target}"
        return status

    def _snapshot(self, losses: dict[str, float]) -> dict[str, float]:
        """Rate the learner against the anchors, always on the same deals, and checkpoint it."""
        learner, folder = self.learner, self.folder
        row = {"steps": self.steps, "seconds": self.seconds, **losses}
        uncertainty = {}
        for anchor in dict.fromkeys([*learner.anchors, learner.target]):
            games = self.settings.rating_games
            results = self._play(learner.agent(), anchor, games, self.rules[0], _RATING_SEED)
            row[WIN_RATE + anchor] = results.win_rate().value
            margin, low, _ = results.margin()
            row[f"margin against {anchor}"], uncertainty[anchor] = margin, margin - low
        self.rows.append(row)
        learner.snapshot(self.steps)

        # The best agent is the latest whose margin is not clearly below the highest so far.
        margin, weights = row[f"margin against {learner.target}"], learner.weights()
        if margin + uncertainty[learner.target] >= self.best or not folder.best.exists():
            weights.save(folder.best)
        self.best = max(self.best, margin)
        weights.save(folder.latest)
        tensors, saved = learner.save()
        about = {
            "rows": self.rows,
            "best": self.best,
            "learner": saved,
            "opponents": self.opponents,
        }
        folder.write_checkpoint(learner.network, learner.optimizer, tensors, about)
        folder.write_logs(self.rows)
        return row

    def report(self) -> str:
        """The best agent's results on deals that neither trained it nor chose it."""
        rows = [["against", "players", "games", "win rate", "margin"]]
        for players in dict.fromkeys(each.players for each in self.rules):
            rules = next(each for each in self.rules if each.players == players)
            for opponent in dict.fromkeys(self.learner.final_opponents):
                games = self.settings.final_games
                results = self._play(self.folder.best, opponent, games, rules, _REPORT_SEED)
                rates = results.win_rate()._asdict(), results.margin()._asdict()
                counts = str(rules.players), f"{results.games:,}"
                rows.append([opponent, *counts, *map(with_interval, rates, (".1%", "+.1f"))])
        heading = f"{self.folder.best}, on unseen deals with seats rotated (95% intervals):"
        return f"{heading}\n{aligned(rows)}"
