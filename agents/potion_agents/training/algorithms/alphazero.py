"""Gumbel AlphaZero: a network plays itself with search, and learns what the search found.

Each update takes every game `rollout` decisions further, on the workers or with a GPU. Then the
policy is fitted to the search's improved policy, and the values to how the games went on.
"""

import dataclasses
import functools
import itertools
import math
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from potion_agents.arena.entrant import Entrant, enter
from potion_agents.arena.scheduling import run_tasks
from potion_agents.evaluator import Evaluator
from potion_agents.models.torch_networks import MASKED
from potion_agents.search.gumbel import Evaluate, SearchResult, gumbel_search
from potion_agents.training import Run, on_gpu
from potion_agents.training.gpu.memory import pass_bytes
from potion_env import GameBatch, Rules, symmetries
from potion_env.batch import batch_of, structs_of
from potion_env.spaces.layout import observation_size
from potion_env.utils.memory import require_memory

_CHUNK_GAMES = 64  # that a worker plays side by side; fewer would spend their time in Python
# An untrained network seldom finishes a game, so at first the values also learn from the scores.
_IMPATIENCE = 0.05  # at the start
_PATIENT_FROM = 0.75  # of the run; from then on the values learn chances of winning alone
_POINTS = 12  # a lead of so many points is taken to make a win e times as likely


class Examples(NamedTuple):
    """A row for each decision."""

    observations: NDArray[np.int8]
    masks: NDArray[np.bool_]
    policies: NDArray[np.float16]
    chances: NDArray[np.float32]  # (N, places) from the observer on; -1 where there is no seat


def joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


@dataclasses.dataclass(frozen=True)
class SelfPlay:
    simulations: int
    decisions: int
    trace: float
    impatience: float  # the share of each value target that goes by the scores as they stand
    places: int  # the most players that the network is trained for

    def on_worker(
        self, network: Entrant, batch: GameBatch, seed: int
    ) -> tuple[GameBatch, Examples]:
        """Also returns the games as they then stand."""
        evaluate = cast(Evaluator, network.fresh_agent()).evaluate
        with network.running():
            return batch, self(evaluate, batch, seed)

    def __call__(self, evaluate: Evaluate, batch: GameBatch, seed: int) -> Examples:
        """Play on in some games, and return what there is to learn."""
        rng = np.random.default_rng(seed)
        history: list[tuple[NDArray[np.bool_], GameBatch, SearchResult]] = []
        search = functools.partial(
            gumbel_search,
            evaluate=evaluate,
            simulations=self.simulations,
            considered=max(4, self.simulations // 4),  # so that each gets several simulations
        )
        while len(history) < self.decisions and (playing := ~batch.is_over).any():
            found = search(batch, seed=int(rng.integers(2**63)))
            history.append((playing, batch.take(playing), found))
            batch.play(found.actions)
            _play_forced_moves(batch)
        targets = evaluate(batch.determinize(seed)).values

        # TD(lambda), from the last decision back. A finished game has its result as its value.
        parts = []
        for playing, games, found in reversed(history):
            targets = self.trace * targets + (1 - self.trace) * found.values
            targets[playing] += self.impatience * (_lead(games) - targets[playing])
            chances = self._by_place(targets[playing], games.current_player)
            policies = found.policy[playing].astype(np.float16)
            parts.append(Examples(games.observe(), games.action_mask(), policies, chances))
        return joined(parts)

    def _by_place(
        self, by_seat: NDArray[np.float64], movers: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        players = by_seat.shape[1]
        chances = np.full((len(by_seat), self.places), -1, np.float32)
        seats = (movers[:, None] + np.arange(players)) % players
        chances[:, :players] = np.take_along_axis(by_seat, seats, axis=1)
        return chances


def _lead(games: GameBatch) -> NDArray[np.float64]:
    """(games, players) rough chances of winning, from the scores alone."""
    odds = np.exp((games.scores - games.scores.max(axis=1, keepdims=True)) / _POINTS)
    return odds / odds.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _play_forced_moves(batch: GameBatch) -> None:
    """There is nothing to search for in them, and the search never asks for their values."""
    while (forced := (masks := batch.action_mask()).sum(axis=1) == 1).any():
        batch.play(masks.argmax(axis=1), forced)


class ReplayBuffer:
    """The latest examples. Each is drawn under a random one of the game's symmetries."""

    def __init__(self, capacity: int, rules: Rules, places: int) -> None:
        self._capacity, self._added = capacity, 0
        self._rows = Examples(
            np.empty((capacity, observation_size(rules)), np.int8),
            np.empty((capacity, rules.num_actions), np.bool_),
            np.empty((capacity, rules.num_actions), np.float16),
            np.empty((capacity, places), np.float32),
        )
        every = symmetries(rules)
        self._elements = np.array([each.observation for each in every])
        self._actions = np.array([each.mask for each in every])

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, new: Examples) -> None:
        slots = (self._added + np.arange(len(new.masks))) % self._capacity
        for column, values in zip(self._rows, new, strict=True):
            cast(NDArray[Any], column)[slots] = values
        self._added += len(slots)

    def sample(self, size: int, rng: np.random.Generator) -> Examples:
        rows, turned = (
            rng.integers(len(self), size=size),
            rng.integers(len(self._actions), size=size),
        )
        kept, elements, actions = self._rows, self._elements[turned], self._actions[turned]
        return Examples(
            np.take_along_axis(kept.observations[rows], elements, axis=1),
            np.take_along_axis(kept.masks[rows], actions, axis=1),
            np.take_along_axis(kept.policies[rows], actions, axis=1),
            kept.chances[rows],
        )


def _play_on_workers(run: Run, games: GameBatch, play: SelfPlay) -> Examples:
    (network,) = enter({"learner": run.rated(run.weights())})
    chunks = np.array_split(np.arange(len(games)), math.ceil(len(games) / _CHUNK_GAMES))
    seeds = run.rng.integers(2**63, size=len(chunks)).tolist()
    tasks = [
        functools.partial(play.on_worker, network, games.take(rows), seed)
        for rows, seed in zip(chunks, seeds, strict=True)
    ]
    results = run_tasks(tasks, [network], run.workers)
    for rows, (played, _) in zip(chunks, results, strict=True):
        games.put(rows, played)
    return joined([examples for _, examples in results])


def _play(run: Run, games: GameBatch, play: SelfPlay) -> Examples:
    """Take the games further, and deal new ones for those that end."""
    if run.on_gpu:  # all the searches go side by side, so that it gets a leaf from each at once
        examples = play(run.evaluator().evaluate, games, int(run.rng.integers(2**63)))
    else:
        examples = _play_on_workers(run, games, play)
    if len(ended := games.is_over.nonzero()[0]):
        games.put(ended, _deal(run, len(ended), games.rules))
    return examples


def _deal(run: Run, count: int, rules: Rules) -> GameBatch:
    batch = GameBatch(count, rules, seed=int(run.rng.integers(2**63)), **run.task())
    batch.reset()
    return batch_of(rules, structs_of(batch))  # without the task, which workers do not need


def _fit(run: Run, optimizer: torch.optim.Optimizer, examples: Examples) -> tuple[float, float]:
    """One gradient step. Returns the losses of the policy and of the values."""
    outputs = run.evaluate(examples.observations, examples.masks)
    policies, chances = (torch.from_numpy(x).to(run.device).float() for x in examples[2:])
    values = outputs.win_logits.masked_fill(chances < 0, MASKED)
    policy_loss = functional.cross_entropy(outputs.logits, policies)
    win_loss = functional.cross_entropy(values, chances.clamp(min=0))
    optimizer.zero_grad()
    torch.autograd.backward(policy_loss + win_loss)
    optimizer.step()
    return policy_loss.item(), win_loss.item()


@on_gpu(envs=4096, batch_size=4096, replay=2_000_000, snapshot_steps=2_000_000)
def alphazero(
    run: Run,
    learning_rate: float = 2e-3,
    batch_size: int = 1024,
    epochs: int = 2,
    envs: int = 512,
    rollout: int = 32,
    trace: float = 0.9,
    simulations: int = 8,
    replay: int = 200_000,
    snapshot_steps: int = 250_000,  # for the run
) -> None:
    if replay < envs * rollout:
        raise ValueError(
            f"--replay {replay:,} cannot hold the {envs * rollout:,} decisions of one update: "
            "raise it, or lower --envs or --rollout"
        )
    if len(set(map(observation_size, run.all_rules))) > 1:
        raise ValueError("--algo alphazero cannot mix variants with different observations")
    each = observation_size(run.rules) + 3 * run.rules.num_actions
    size = (replay + 2 * envs * rollout) * each + (
        0 if run.on_gpu else batch_size * pass_bytes(run.network)
    )
    require_memory(size, f"a replay buffer of {replay:,}", "lower --replay or --batch-size")
    run.chances, run.search = True, "gumbel-v1"
    if not run.weights().chances:
        raise ValueError("scorer-v1 has no chances of winning to search with: use scorer")

    optimizer = run.keep("optimizer", torch.optim.Adam(run.network.parameters(), fused=True))
    state = run.keep("state", {"impatience": 0 if run.init and run.init.chances else _IMPATIENCE})
    buffer = ReplayBuffer(replay, run.rules, run.rules.players)
    games = {rules: _deal(run, envs, rules) for rules in dict.fromkeys(run.all_rules)}
    turns = itertools.cycle(run.all_rules)

    while not run.is_done:
        impatience = state["impatience"] * max(0, 1 - run.progress / _PATIENT_FROM) ** 2
        play = SelfPlay(simulations, rollout, trace, impatience, run.rules.players)
        buffer.add(new := _play(run, games[next(turns)], play))

        optimizer.param_groups[0]["lr"] = learning_rate * (1 - 0.95 * run.progress)
        batches = math.ceil(epochs * len(new.masks) / batch_size)
        losses = [_fit(run, optimizer, buffer.sample(batch_size, run.rng)) for _ in range(batches)]
        policy_loss, win_loss = np.mean(losses, axis=0)
        run.log(len(new.masks), policy_loss=policy_loss, win_loss=win_loss)
