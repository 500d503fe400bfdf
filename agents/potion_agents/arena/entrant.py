"""Who takes part in a match."""

import contextlib
import dataclasses
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from potion_env import Agent
from potion_env.utils.checks import brief

from ..loading import as_agent, load, load_built_in, require_unambiguous, versioned
from ..models.policy import network_code
from ..specs import each_snapshot, spec_of, split_import, split_settings, split_step, weights_path
from ..user_code import activity, identity
from ..user_code.code import Code
from ..user_code.names import file_of
from .copies import Copies

Entrants: TypeAlias = Sequence[Any] | Mapping[str, Any]


def _file_identity(spec: str, code: Code) -> str:
    """A digest of the file that holds its weights or its module; and its settings."""
    name = split_settings(spec)[0]
    settings, path = spec.removeprefix(name), weights_path(name)
    if imported := split_import(name):
        module, settings = imported[0], f":{imported[1]}{settings}"
        if module in code.sources:
            return identity.digest(code.sources[module].text) + settings
        path = Path(file_of(sys.modules.get(module)))  # it is installed
    return (identity.of_file(path) if path.is_file() else identity.digest(b"")) + settings


@dataclasses.dataclass(frozen=True)
class Entrant:
    """An agent as it was when its match began, in every chunk and on every worker."""

    name: str
    identity: str
    source: Callable[[], Agent]
    code: Code | None = None  # the user's. With none, its identity says all that there is to know
    snapshot: tuple[str, int] | None = None  # the run and the step, if it was named by them

    @classmethod
    def built_in(cls, spec: str) -> "Entrant":
        """For a name that we have written, as for `load_built_in`."""
        base, copies = split_settings(spec)[0], Copies(spec, load_built_in(spec), Code())
        return cls(spec, f"{versioned(base)}{spec.removeprefix(base)}", copies)

    @classmethod
    def of(cls, name: str, given: Any, code: Code, **allowed: bool) -> "Entrant":
        """`code` is where "module:attribute" is looked for."""
        if isinstance(given, Entrant):
            return dataclasses.replace(given, name=name)
        if not isinstance(given, str | os.PathLike):
            agent, code = as_agent(given, name), Code.in_memory()
            return cls(name, identity.of_object(agent), Copies(name, agent, code), code)
        spec = spec_of(given)
        base = split_settings(spec)[0]
        if split_import(base):
            copies = Copies(name, spec, code)
            return cls(name, _file_identity(spec, code), copies, code)
        if versioned(base):
            require_unambiguous(spec)
            return dataclasses.replace(cls.built_in(spec), name=name)
        digest = None
        while digest != (now := _file_identity(spec, code)):  # a run may be replacing the file
            digest, agent = now, load(spec, None, **allowed)
        own = Code.in_memory() if weights_path(base).suffix == ".zip" else None
        if network := network_code(agent):
            now, own = f"{now} {network}", Code()  # a network keeps its own code
        run, step = split_step(base) or ("", "")
        snapshot = (run + spec.removeprefix(base), int(step)) if step.isdecimal() else None
        return cls(name, now, Copies(name, agent, own or Code()), own, snapshot)

    @property
    def runs_users_code(self) -> bool:
        return self.code is not None

    @property
    def concurrency(self) -> int:
        """How many calls it makes at once. It is 0 unless it is a `TextAgent`."""
        return self.source.concurrency if isinstance(self.source, Copies) else 0

    @property
    def is_shared(self) -> bool:
        """Whether all chunks get the same object, since it cannot be copied."""
        return isinstance(self.source, Copies) and self.source.is_shared

    @contextlib.contextmanager
    def _in_users_code(self, code: Code) -> Iterator[None]:
        with activity.running(self.name), code.in_use():
            yield

    def running(self) -> contextlib.AbstractContextManager[None]:
        """Goes around every call of its agent."""
        return self._in_users_code(self.code) if self.code else contextlib.nullcontext()

    def fresh_agent(self) -> Agent:
        """An agent with no memory of other chunks, so that their order cannot matter."""
        with self.running():
            return self.source()

    def dependencies(self) -> str | None:
        """A digest of its code, the modules that this may import, and their variables."""
        if self.code is None:
            return None
        agent = self.fresh_agent()
        with self.code.in_use():
            return identity.of_dependencies(agent)[0] + Code.around(agent).digest()


def same_agents(entrants: Sequence[Entrant]) -> tuple[int, ...]:
    """For each entrant, the first that is the same agent. Random play never repeats a game."""
    counts = Counter(each.identity for each in entrants if each.identity != "random-v1")
    agents = [
        (each.identity, each.dependencies()) if counts[each.identity] > 1 else index
        for index, each in enumerate(entrants)
    ]
    return tuple(map(agents.index, agents))


def name_of_entrant(given: Any) -> str:
    if isinstance(given, str | os.PathLike):
        return str(os.fspath(given))
    return str(getattr(given, "__name__", type(given).__name__))


def _numbered(names: list[str]) -> list[str]:
    """The second `greedy` becomes `greedy #2`."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return numbered


def _spread(name: str, given: Any) -> list[tuple[str, Any]]:
    """A name and an agent; or for `run@all`, one of each for every snapshot."""
    specs = each_snapshot(spec_of(given)) if isinstance(given, str | os.PathLike) else None
    if specs is None:
        return [(name, given)]
    before, _, after = name.rpartition("@all") if "@all" in name else (name, "", "")
    steps = (weights_path(split_settings(spec)[0]).stem for spec in specs)
    return [(f"{before}@{step}{after}", spec) for step, spec in zip(steps, specs, strict=True)]


def enter(
    entrants: Entrants,
    allow_pickle: bool = False,
    allow_import: bool = False,
    code: Code | None = None,
) -> tuple[Entrant, ...]:
    if isinstance(entrants, str) or not isinstance(entrants, Sequence | Mapping):
        raise TypeError(f"entrants must be a list, or a dict by name, not {brief(entrants)}")
    if isinstance(entrants, Mapping):
        pairs = [pair for name, given in entrants.items() for pair in _spread(str(name), given)]
        names = [name for name, _ in pairs]
    else:
        pairs = [pair for given in entrants for pair in _spread(name_of_entrant(given), given)]
        names = _numbered([name for name, _ in pairs])
    agents = [given for _, given in pairs]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two entrants are called {brief(repeated[0])}: name them in a dict")
    code, named = code or Code(), zip(names, agents, strict=True)
    allowed = {"allow_pickle": allow_pickle, "allow_import": allow_import}
    return tuple(Entrant.of(name, given, code, **allowed) for name, given in named)


def enter_one(
    given: Any, allow_pickle: bool = False, allow_import: bool = False, code: Code | None = None
) -> Entrant:
    """For where `run@all` has no place."""
    name = name_of_entrant(given)
    if len(snapshots := _spread(name, given)) > 1:
        raise ValueError(f"{name} is several agents: name one, such as {snapshots[-1][0]}")
    return enter([given], allow_pickle, allow_import, code)[0]
