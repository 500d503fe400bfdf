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
    about: str  # for --help
    uses: tuple[str, ...]  # its fields of `Settings`, beyond those of every run
    defaults: Mapping[str, Any]  # for fields whose default in `Settings` is None
    policy: bool = True  # whether its network is one of `NETWORKS`, or of `VALUE_NETWORKS`


def agent(code: str, *, weights: str | None = None, **settings: Any) -> AgentEntry:
    return AgentEntry(code, MappingProxyType(settings), weights)


def algorithm(
    code: str, about: str, *, uses: str = "", policy: bool = True, **defaults: Any
) -> AlgorithmEntry:
    defaults = {"snapshot_steps": 500_000, "workers": 1} | defaults
    return AlgorithmEntry(code, about, tuple(uses.split()), MappingProxyType(defaults), policy)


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
        "champion-v1": _planner_v1(weights="champion-v1", samples=12, width=32, plans=64),
        "champion-v2": agent(
            "search.champion:Champion",
            weights="champion-v2",
            **_planner_v1(samples=40, width=256, plans=80, replies=0).settings,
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
        "value-mlp": "models.value_network:LearnedValue",
        "value-desks": "models.value_network_v2:LearnedValueV2",
        "torch": "models.policy:Policy",  # any other of `NETWORKS`, or a user's own
    }
)

# Each class is a torch module for `--network`. The first is the default.
NETWORKS = MappingProxyType(
    {
        "scorer": "models.torch_networks:ScorerV2",
        "scorer-v1": "models.torch_networks:ScorerV1",
        "cells": "models.cells:Cells",
        "mlp": "models.mlp:Mlp",
    }
)

# The architectures that `--algo value` takes as its `--network`. The first is the default.
VALUE_NETWORKS = ("value-desks", "value-mlp")

# Each class is a `Learner`.
ALGORITHMS = MappingProxyType(
    {
        "ppo": algorithm(
            "training.algorithms.ppo:PpoLearner",
            "trains a policy",
            uses="opponent network init reward starts learning_rate batch_size epochs envs rollout "
            "entropy gamma trace",
            trace=0.9,
        ),
        "alphazero": algorithm(
            "training.algorithms.alphazero:AlphaZeroLearner",
            "trains a policy and values by self-play with search",
            uses="network init starts learning_rate batch_size epochs envs rollout trace "
            "simulations replay",
            trace=0.9,
            snapshot_steps=250_000,
            workers=None,  # all cores
        ),
        "imitate": algorithm(
            "training.algorithms.imitate:ImitationLearner",
            "copies the play in a data set",
            uses="data teacher network init learning_rate batch_size",
            snapshot_steps=1_000_000,
        ),
        "value": algorithm(
            "training.algorithms.value:ValueLearner",
            "trains the champion's value network",
            uses="network init learning_rate batch_size epochs trace games",
            policy=False,
            trace=0.7,
            snapshot_steps=200_000,
            workers=None,  # all cores
        ),
    }
)
