"""Every built-in agent, network and training algorithm, by name. To add one, add its line.

Code is named as "module:Class" within this package, and is imported when it is first used.
"""

import dataclasses
import pkgutil
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any


@dataclasses.dataclass(frozen=True)
class AgentEntry:
    code: str
    settings: Mapping[str, Any]  # all of them, so that the class's defaults can change
    weights: str | None  # the name of a file in pretrained/


@dataclasses.dataclass(frozen=True)
class AlgorithmEntry:
    code: str
    also: tuple[str, ...] = ()  # the settings that it uses through the run, beside its parameters


def agent(code: str, *, weights: str | None = None, **settings: Any) -> AgentEntry:
    return AgentEntry(code, MappingProxyType(settings), weights)


def find(code: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{code}")


def _planner_v1(**changes: Any) -> AgentEntry:
    settings: dict[str, Any] = {
        "samples": 8, "width": 8, "plans": 24, "help": "free",
        "skills": 1.0, "big_tiles": 0.0, "deny": 0.5,
    }  # fmt: skip
    return agent("search.beam:Planner", **settings | changes)


# A versioned name never changes its play. To improve an agent, add the next version after it.
AGENTS = MappingProxyType(
    {
        "random-v1": agent("heuristics:RandomAgent"),
        "greedy-v1": agent("heuristics.greedy:Greedy"),
        "planner-v1": _planner_v1(),
        "mcts-v1": agent("search.mcts:Mcts", iterations=200, exploration=4.0),
        "always-help-v1": _planner_v1(help="always"),
        "never-help-v1": _planner_v1(help="never"),
        "skill-rush-v1": _planner_v1(skills=3.0),
        "big-tiles-v1": _planner_v1(big_tiles=2.0),
        "deny-v1": _planner_v1(deny=2.0),
        "ppo-v1": agent("models.policy:Policy", weights="ppo-v1", temperature=0),
        "ppo-v2": agent("models.policy:Policy", weights="ppo-v2", temperature=0),
        "ppo-v3": agent("models.policy:Policy", weights="ppo-v3", temperature=0),
        "champion-v1": _planner_v1(weights="champion-v1", samples=12, width=32, plans=64),
        "champion-v2": agent(
            "search.champion:Champion",
            weights="champion-v2",
            **_planner_v1(
                samples=40, width=256, plans=80, replies=0, endgame=0, expansions=1, finalists=0
            ).settings,
        ),
        "champion-v3": agent(
            "search.champion:Champion",
            weights="champion-v3",
            **_planner_v1(
                samples=20, width=120, plans=64, replies=0, endgame=4, expansions=2, finalists=16
            ).settings,
        ),
        "gumbel-v1": agent(
            "search.gumbel:Gumbel", weights="ppo-v2", simulations=64, noise=0, considered=16
        ),
    }
)

# Each class is made from `Weights`. It is an agent, or an `Evaluator` for the file's search.
ARCHITECTURES = MappingProxyType(
    {
        "scorer": "models.policy:Policy",
        "hybrid": "models.policy:Policy",
        "value-mlp": "models.value_network:LearnedValue",
        "value-desks": "models.value_network_v2:LearnedValueV2",
        "value-hybrid": "models.value_network_v3:LearnedValueV3",
        "torch": "models.policy:Policy",  # any other of `NETWORKS`, or a user's own
    }
)

# Each class is a torch module for `--network`. The first is the default.
NETWORKS = MappingProxyType(
    {
        "scorer": "models.torch_networks:ScorerV2",
        "scorer-v1": "models.torch_networks:ScorerV1",
        "tokens": "models.tokens:Tokens",
        "hybrid": "models.hybrid:Hybrid",
        "cells": "models.cells:Cells",
        "mlp": "models.mlp:Mlp",
    }
)

# Those whose weights suit every variant.
FOR_ANY_VARIANT = "scorer", "tokens", "hybrid"

# The architectures that `--algo value` takes as its `--network`. The first is the default.
VALUE_NETWORKS = ("value-desks", "value-hybrid", "value-mlp")

# Each is a function of a `Run`.
ALGORITHMS = MappingProxyType(
    {
        "ppo": AlgorithmEntry(
            "training.algorithms.ppo:ppo", ("opponent", "envs", "rollout", "reward", "starts")
        ),
        "alphazero": AlgorithmEntry("training.algorithms.alphazero:alphazero", ("starts",)),
        "imitate": AlgorithmEntry("training.algorithms.imitate:imitate"),
        "value": AlgorithmEntry("training.algorithms.value:value"),
        "sb3": AlgorithmEntry("training.algorithms.sb3:sb3", ("reward", "starts")),
    }
)
