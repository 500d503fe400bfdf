"""Weights files: safetensors with JSON metadata, which cannot run code when loaded."""

import dataclasses
import hashlib
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

import potion_env
from potion_env import Rules
from potion_env.rules import OPTIONS
from potion_env.utils.checks import (
    brief,
    choice,
    flag,
    keyed,
    listed,
    readable_format,
    suggest,
    whole,
)
from potion_env.utils.files import FilePath, parse_json, read_json, replacing

from ..registry import AGENTS, ARCHITECTURES, NETWORKS
from ..specs import SNAPSHOTS, split_settings
from ..user_code.code import FOLDER, Code
from ..user_code.names import ImportNotAllowed

Tensors: TypeAlias = dict[str, NDArray[Any]]
# Gives each layer's (outputs, inputs), from a function that gives any layer's outputs.
LayerShapes: TypeAlias = Callable[[Callable[[str], int]], dict[str, tuple[int, ...]]]

FORMAT = 3
MAX_RULES = 999  # sets of rules that one network is trained on
_METADATA_KEY = "potion-env"
# Format 1 said only which of two models a file held. This is what each of them meant.
_FORMAT_1: dict[str, dict[str, Any]] = {
    "policy": {"architecture": "scorer", "features": 1, "search": None},
    "value": {
        "architecture": "value-mlp",
        "features": 1,
        "search": {"agent": "planner-v1", "settings": {"samples": 12, "width": 32, "plans": 64}},
    },
}


class WrongVariant(ValueError):
    """An agent's refusal of the rules that it was given. Raise it in an agent of your own.

    `benchmark` then scores that task 0 and goes on, where any other exception stops it.
    """


def digest_of(tensors: Mapping[str, NDArray[Any]]) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()


def write_tensors(path: FilePath, tensors: Tensors, about: dict[str, Any], version: int) -> None:
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    about = {
        "format": version,
        "version": potion_env.__version__,
        "sha256": digest_of(tensors),
    } | about
    with replacing(path) as partial:
        partial.write_bytes(safetensors.numpy.save(tensors, {_METADATA_KEY: json.dumps(about)}))


def read_tensors(path: FilePath, newest: int) -> tuple[Tensors, dict[str, Any]]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no file {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError, OSError) as error:
        raise ValueError(f"{path} is damaged, or not a safetensors file: {error}") from None
    about = parse_json(metadata.get(_METADATA_KEY, "null"), f"the metadata of {path}")
    if not isinstance(about, dict):
        raise ValueError(f"{path} was not written by potion-env: it lacks the metadata")
    readable_format(about.get("format"), str(path), newest)
    if about.get("sha256") != digest_of(tensors):
        raise ValueError(f"{path} is damaged: its weights do not match their checksum")
    return tensors, about


def variant_name(rules: Rules) -> str:
    parts = [
        f"ectoplasm ({' and '.join(rules.professors)})" * rules.ectoplasm,
        "mandragora" * bool(rules.mandragora),
        "five or six players" * (rules.dispensers == 2),
    ]
    return " with ".join(filter(None, parts)) or "the base game"


def require_variant(rules: Rules, trained_on: Sequence[Rules], source: str) -> None:
    known = dict.fromkeys(map(variant_name, trained_on))
    if variant_name(rules) not in known:
        raise WrongVariant(
            f"{source} was trained for {', '.join(known)}, not for "
            f"{variant_name(rules)}: train an agent for this variant with `potion train`"
        )


@dataclasses.dataclass(frozen=True)
class Search:
    """The search that plays a network: a versioned agent, and any settings to change in it."""

    agent: str
    settings: dict[str, Any]


def _require_registered(name: object, where: str, table: Mapping[str, Any]) -> None:
    if not isinstance(name, str) or name not in table:
        raise ValueError(f"{where}: unknown value {brief(name)} {suggest(name, table)}")


def _read_search(written: object, where: str) -> Search | None:
    if written is None:
        return None
    given = keyed(written, where, ("agent", "settings"), ("agent", "settings"))
    return Search(**given)


@dataclasses.dataclass(frozen=True)
class Weights:
    """A trained network, and all that is needed to play it."""

    architecture: str  # a name in `registry.ARCHITECTURES`
    features: int  # the version of that architecture's input
    tensors: Tensors
    trained_on: tuple[Rules, ...]
    search: Search | None = None  # None if the network chooses actions itself
    source: str = "these weights"  # for messages
    network: str | None = None  # for the architecture "torch": the class, with its settings
    chances: bool = False  # whether a policy's values were trained as logits of winning
    code: Code | None = None  # where a user's own class is; by default, in the current folder

    def __post_init__(self) -> None:
        _require_registered(self.architecture, f"{self.source}: architecture", ARCHITECTURES)
        if (self.architecture == "torch") != isinstance(self.network, str):
            raise ValueError(f"{self.source}: {brief(self.network)} is not its network's name")
        if self.search is not None:
            where = f"{self.source}: search"
            _require_registered(self.search.agent, f"{where}.agent", AGENTS)
            keyed(self.search.settings, f"{where}.settings", AGENTS[self.search.agent].settings)

    def save(self, path: FilePath) -> None:
        about = {
            "architecture": self.architecture,
            "features": self.features,
            "network": self.network,
            "chances": self.chances,
            "search": self.search and dataclasses.asdict(self.search),
            "trained_on": [rules.to_dict() for rules in self.trained_on],
        }
        write_tensors(path, self.tensors, about, FORMAT)

    @classmethod
    def load(cls, path: FilePath, allow_import: bool = False) -> Self:
        tensors, about = read_tensors(path, FORMAT)
        if about["format"] == 1 and "model" in about:
            about |= _FORMAT_1[choice(about["model"], f"{path}: model", _FORMAT_1)]
        if "architecture" not in about:
            raise ValueError(f"{path} holds no agent; from a run folder, load agent.safetensors")
        rules = listed(about.get("trained_on"), f"{path}: trained_on", MAX_RULES, 1)
        weights = cls(
            about["architecture"],
            whole(about.get("features"), f"{path}: features", 1),
            tensors,
            tuple(Rules(**keyed(options, f"{path}: trained_on", OPTIONS)) for options in rules),
            _read_search(about.get("search"), f"{path}: search"),
            str(path),
            about.get("network"),
            flag(about.get("chances", False), f"{path}: chances"),
        )
        if weights.imports and not allow_import:
            raise ImportNotAllowed(path, f"the network {brief(weights.imports)}")
        run = Path(path).absolute().parent
        run = run.parent if run.name == SNAPSHOTS else run
        if weights.imports and (run / FOLDER).is_dir() and (file := run / "settings.json").exists():
            return dataclasses.replace(weights, code=Code.of_run(run, read_json(file, 32)))
        return weights

    @property
    def imports(self) -> str | None:
        """The user's own class, if playing these weights needs one."""
        name = self.network and split_settings(self.network)[0]
        return None if name in NETWORKS else name

    def part(self, name: str) -> Self:
        """With only the tensors of one of the networks that this one is made of."""
        prefix = f"{name}."
        own = {
            key.removeprefix(prefix): x for key, x in self.tensors.items() if key.startswith(prefix)
        }
        return dataclasses.replace(self, tensors=own)

    def require(self, features: int, shapes: LayerShapes) -> None:
        """Check that these are weights for this version of the features, and for these layers."""
        if self.features != features:
            raise ValueError(
                f"{self.source} needs version {self.features} of the features of "
                f"{self.architecture}, and this release has {features}: upgrade potion-env"
            )

        def outputs(layer: str) -> int:
            return self.tensors[f"{layer}.bias"].size if f"{layer}.bias" in self.tensors else 0

        for layer, shape in shapes(outputs).items():
            for name, wanted in ((f"{layer}.weight", shape), (f"{layer}.bias", shape[:1])):
                tensor = self.tensors.get(name)
                if tensor is None or tensor.shape != wanted or tensor.dtype != np.float32:
                    raise ValueError(
                        f"{self.source} does not fit the {self.architecture} network: "
                        f"{name} should be float32 of shape {wanted}"
                    )
                if not np.isfinite(tensor).all():
                    raise ValueError(f"{self.source} is damaged: {name} is not finite")

    def layer(self, name: str, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """Apply a linear layer. Inputs that are left out at the end count as zeros."""
        outputs: NDArray[np.float32] = (
            inputs @ self.tensors[f"{name}.weight"][:, : inputs.shape[1]].T
        )
        outputs += self.tensors[f"{name}.bias"]
        return outputs

    def check_rules(self, rules: Rules) -> None:
        """Refuse other expansions; warn of other options, under which it can still play."""
        require_variant(rules, self.trained_on, self.source)
        for option in ("players", "skills", "auto_place", "tiles", "help_cost", "skill_points"):
            if all(getattr(rules, option) != getattr(each, option) for each in self.trained_on):
                given = (
                    "this tile table"
                    if option == "tiles"
                    else f"{option}={getattr(rules, option)!r}"
                )
                warnings.warn(f"{self.source} was not trained for {given}", stacklevel=2)


def relu(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(values, 0, out=values)
