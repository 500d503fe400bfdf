"""`Plan`: all that a run is started with, fixed at launch for every seed, worker and resume."""

import contextlib
import dataclasses
import functools
import inspect
import re
import sys
from collections.abc import Callable
from typing import Any

from potion_env import Rules
from potion_env.tasks import read_starts
from potion_env.torch import devices
from potion_env.utils.checks import brief

from ..registry import ALGORITHMS, VALUE_NETWORKS, find
from ..specs import split_import, split_settings
from ..user_code import identity
from ..user_code.code import Code
from ..user_code.names import with_settings
from .settings import CODE, COMMON, FIELDS, Settings, checked, written

_PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"  # each has its own bytecode
_GPU_NETWORK = "tokens:width=512"


@dataclasses.dataclass(frozen=True)
class Plan:
    settings: Settings
    rules: list[Rules]
    code: Code
    network: str | None = None  # in full, once it is known
    listed_starts: list[Any] | None = None
    inputs: dict[str, str] = dataclasses.field(default_factory=dict)  # digests, by what they cover
    names: dict[str, str] = dataclasses.field(default_factory=dict)  # of the objects, by setting
    seeds: list[int] = dataclasses.field(default_factory=list)  # all that were launched with it
    allow_pickle: bool = False
    allow_import: bool = False

    @classmethod
    def new(cls, settings: Settings, rules: list[Rules], **allowed: Any) -> "Plan":
        objects = {name: value for name in CODE if callable(value := getattr(settings, name))}
        names = {name: written(value) for name, value in objects.items()}
        code = Code.around(*objects.values(), named=True)
        plan = cls(settings, rules, code, names=names, **allowed)
        code.require_as_imported(*objects.values())
        # The task and the data are read from the settings, so the algorithm's own go there.
        own = {
            name: x for name, x in plan._defaults.items() if FIELDS[name].metadata["usual"] is None
        }
        plan = plan.changed(**{name: plan.values[name] for name in own})
        if isinstance(starts := read_starts(plan.part("starts")), list):
            # The folder keeps the list itself, and so needs no module that made it.
            code = Code.around(*objects.values(), named=True)
            plan = dataclasses.replace(plan, code=code, listed_starts=starts)
        for name, thing in objects.items():
            plan = plan.holding(_behaviour(name, thing))
        return plan

    def changed(self, **settings: Any) -> "Plan":
        return dataclasses.replace(self, settings=dataclasses.replace(self.settings, **settings))

    def holding(self, inputs: dict[str, str]) -> "Plan":
        """With these digests, which must be those that it began with."""
        for name in inputs.keys() & self.inputs.keys():
            if inputs[name] != self.inputs[name]:
                raise ValueError(
                    f"{name} has changed since the run was launched, so its results would mix the "
                    "two: put it back as it was, or start a new run from this one with --init"
                )
        return dataclasses.replace(self, inputs=self.inputs | inputs)

    def require_same_objects(self) -> None:
        """What was given as an object may differ from its file, or be given anew."""
        for name in (each for each in CODE if _behaviour_key(each) in self.inputs):
            is_named = isinstance(getattr(self.settings, name), str)
            thing = self.part(name, configured=False)
            with self.code.in_use() if is_named else contextlib.nullcontext():
                self.holding(_behaviour(name, thing))

    def part(self, setting: str, configured: bool = True) -> Any:
        """What one of the settings in `CODE` stands for: an object, or text that names no code."""
        given = getattr(self.settings, setting)
        if setting == "starts" and self.listed_starts is not None:
            return self.listed_starts
        if not isinstance(given, str):
            return given
        name, settings = split_settings(given)
        if setting == "algo" and name in ALGORITHMS:
            found = find(ALGORITHMS[name].code)
        elif not split_import(name):
            return given
        else:
            found = self.code.find(name)
        is_list = setting == "starts" and not settings and isinstance(found, list | tuple)
        if not (callable(found) or is_list):
            raise ValueError(f"the {setting} {name} must be a function, not {brief(found)}")
        return with_settings(found, name, settings) if settings and configured else found

    @functools.cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        """Those of the algorithm, after the run, that are named as settings are."""
        name, signature = written(self.settings.algo), inspect.signature(self.part("algo"))
        own = {key: each for key, each in list(signature.parameters.items())[1:] if key in FIELDS}
        if clash := [key for key in own if key in COMMON]:
            raise ValueError(
                f"{name} has the parameter {clash[0]}, which is a setting of every run: "
                f"rename it, or read run.settings.{clash[0]}"
            )
        try:
            signature.bind(None, **own)
        except TypeError as error:
            raise ValueError(f"{name} must take the run, and then its settings: {error}") from None
        return own

    @functools.cached_property
    def _defaults(self) -> dict[str, Any]:
        """Of those parameters. One of None leaves the setting as it usually is."""
        own = {name: x.default for name, x in self._parameters.items() if x.default is not x.empty}
        own = {name: default for name, default in own.items() if default is not None}
        try:
            for name, default in own.items():
                checked(default, FIELDS[name])
                if callable(default) and name != "network":
                    raise ValueError(f"{name} must be given as module:attribute here")
        except ValueError as error:
            raise ValueError(
                f"{written(self.settings.algo)} has a parameter that is named as a setting is, so "
                f"{error}: change its default, or its name"
            ) from None
        return own

    @functools.cached_property
    def values(self) -> dict[str, Any]:
        """Every setting: as it is given, or else the algorithm's default, or else the usual one."""
        usual = {name: field.metadata["usual"] for name, field in FIELDS.items()}
        players = max(each.players for each in self.rules)  # each needs several turns in a rollout
        usual |= {"envs": 1024 // players, "rollout": 16 * players}
        given = {name: value for name, value in vars(self.settings).items() if value is not None}
        if not self.on_gpu:
            return usual | self._defaults | given
        usual["network"] = _GPU_NETWORK
        if not self._keeps_up_with_a_gpu(values := usual | self._defaults | given):
            return values
        usual |= {"envs": 32_768 // players, "batch_size": 16_384, "snapshot_steps": 50_000_000}
        algorithm = self.part("algo")
        own = getattr(getattr(algorithm, "func", algorithm), "on_gpu", {})  # it may be a partial
        fixed = getattr(algorithm, "keywords", {})
        return usual | self._defaults | {x: own[x] for x in own.keys() - fixed} | given

    @functools.cached_property
    def on_gpu(self) -> bool:
        return devices.gpu_number(self.settings.device) is not None

    def _keeps_up_with_a_gpu(self, values: dict[str, Any]) -> bool:
        """What the CPU must do for each step would leave a run of large sizes with few updates."""
        network = split_settings(self.network or written(values["network"]))[0]
        task = values["reward"], None if self.listed_starts else values["starts"]
        return not (
            network in ("scorer", "scorer-v1", "hybrid", *VALUE_NETWORKS)
            or any(callable(x) or (isinstance(x, str) and split_import(x)) for x in task)
            or not re.fullmatch(r"self|(greedy|random)(-v1)?", values["opponent"])
        )

    def algorithm(self) -> tuple[Callable[..., Any], set[str]]:
        """The function, ready to be given the run; and the settings that it has been given."""
        keywords = {name: self.values[name] for name in self._parameters}
        return functools.partial(self.part("algo"), **keywords), set(keywords)


def _behaviour_key(setting: str) -> str:
    return f"the {setting} (in {_PYTHON}), or a constant that it reads,"


def _behaviour(setting: str, code: Any) -> dict[str, str]:
    """A dict or list that starts empty is a log or a cache. One that does not may hold settings."""
    digest, functions = identity.of_dependencies(code, constants=True)
    return {_behaviour_key(setting): digest} | {
        f"{name}, which the {setting} reads,": identity.of_value(value)
        for function in functions
        for name, value in identity.globals_read(function).items()
        if isinstance(value, dict | list) and value
    }
