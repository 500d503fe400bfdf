"""Before a GPU plays for a user, it must play some thousands of steps just as the CPU does."""

import functools
import hashlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..batch import GameBatch
from ..engine.cache import KernelCache
from ..engine.cuda.driver import driver_version, load
from ..engine.cuda.ptx import ptx_of
from ..engine.per_game import PerGame
from ..engine.steps import TENSOR_KERNELS, choose_at_random
from .games import TensorGames

_GAMES, _STEPS = 37, 250  # some blocks of threads are then only partly in use
_TRIALS: list[dict[str, Any]] = [
    {"countdown": 1, "help_cost": 3, "skill_points": 5},
    {"players": 4, "skills": "achievements", "auto_place": False, "max_rounds": 3},
    {"players": 3, "ectoplasm": True, "mandragora": True, "countdown": 1, "reward": "margin"},
    {"players": 6, "ectoplasm": True, "max_rounds": 4, "reward": "score", "help_cost": 1},
]


def _batches() -> Iterator[GameBatch]:
    for settings in _TRIALS:
        yield (batch := GameBatch(_GAMES, seed=0, **settings))
    yield GameBatch(_GAMES, batch.rules, seed=1, starts=list(batch)[:3])


def _play(games: TensorGames, players: int, chooser: PerGame) -> Iterator[dict[str, Tensor]]:
    """All that there is to see after each step. Some games rest, and some are given bad moves."""
    rows = torch.arange(_GAMES, device=games.device)
    skipping = (rows % 2 == 0)[:, None].repeat(1, players)
    for turn in range(_STEPS):
        actions = games.choose(chooser if turn % 4 else choose_at_random)
        actions, active = actions + ((rows + turn) % 31 == 0), (rows + turn) % 17 > 0
        games.note_illegal(actions, active)
        step = games.step(actions, active, skipping)._asdict()
        inside = {"games": games.structs, "ended games": games.ended, "refusals": games.refused}
        yield {"actions": actions, **inside, **step, "state": games.state()}


def _compare(device: torch.device, gpu: int, chooser: PerGame) -> str:
    for batch in _batches():
        both = TensorGames(batch, torch.device("cpu"), None), TensorGames(batch, device, gpu)
        plays = (_play(each, batch.rules.players, chooser) for each in both)
        for turn, (right, found) in enumerate(zip(*plays, strict=True)):
            for name in right:
                if right[name].numpy().tobytes() != found[name].cpu().numpy().tobytes():
                    raise RuntimeError(
                        f"the {torch.cuda.get_device_name(gpu)} does not play as the CPU does: "
                        f"step {turn} with {batch.rules.players} players differs in `{name}`. "
                        "Please report this; until it is mended, use the CPU"
                    )
    return "alike"


@functools.cache
def prove(device: torch.device, gpu: int, chooser: PerGame) -> None:
    """Load the kernels. They are compared once for each kind of GPU, driver and source."""
    kernels = (*TENSOR_KERNELS, chooser)
    for work in kernels:
        load(work, gpu)
    code = hashlib.sha256("".join(map(ptx_of, kernels)).encode()).hexdigest()
    tried = f"{code} on {torch.cuda.get_device_name(gpu)} with driver {driver_version()}"
    KernelCache(_compare).remembered(tried, lambda: _compare(device, gpu, chooser))
