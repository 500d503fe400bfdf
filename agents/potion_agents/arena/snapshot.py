"""Fixing an agent at one moment, and getting that same agent to other processes.

A worker is sent the agent together with the user's code, so it needs none of their files and uses
nothing left from an earlier match. What cannot be sent is imported there afresh, and checked.
"""

import dataclasses
import functools
import pickle
import threading
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

import potion_env
from potion_env import Agent
from potion_env.envs.player import copy_if_possible

from .. import user_code
from ..loading import import_agent, load
from ..specs import split_settings
from . import identity

_KEPT = 16  # unpickled agents that a worker keeps from one chunk to the next


@dataclasses.dataclass(frozen=True)
class _Origin:
    """Where an agent came from."""

    name: str
    spec: str | None  # its module:attribute
    loads_as: str | None  # the digest of what that gives, if it is to be checked
    sources: dict[str, str] | None  # digests of the user's modules, if it runs their code
    folder: str
    version: str
    token: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)

    def _changed(self, what: str) -> ValueError:
        return ValueError(
            f"entrant {self.name!r} cannot be copied, so it was loaded again, "
            f"but {what} differs from what the match began with"
        )

    def require_same_sources(self) -> None:
        if self.sources is None:
            return
        for module, digest in user_code.digests().items():
            if digest != self.sources.get(module, digest):
                raise self._changed(f"the module {module!r}")

    def load_again(self) -> Agent:
        agent = import_agent(*split_settings(str(self.spec)), self.folder)
        self.require_same_sources()
        if self.loads_as is not None and self.loads_as != identity.of_object(agent):
            raise self._changed("something that it reads")
        return agent


class Snapshot:
    """Each call gives a new copy of the agent as it was when this was made."""

    def __init__(
        self, name: str, agent: Agent, spec: str | None = None, users_code: bool = True
    ) -> None:
        self._agent: Agent | None = copy_if_possible(agent)
        loads_as = None
        if self._agent is agent and spec and (again := load(spec)) is not agent:
            self._agent, loads_as = None, identity.of_object(agent)  # loading stands in for copying
            if loads_as != identity.of_object(again):  # it notes the time, say
                loads_as = None
        sources = user_code.digests() if users_code else None
        self._origin = _Origin(
            name, spec, loads_as, sources, str(Path.cwd()), potion_env.__version__
        )
        _made_here[self._origin.token] = self

    def __call__(self) -> Agent:
        if self._agent is None:
            return self._origin.load_again()
        return copy_if_possible(self._agent)

    @functools.cached_property
    def _parcel(self) -> "_Parcel":
        ways: list[Callable[[Any], bytes]] = [cloudpickle.dumps]
        if self._origin.sources is not None:
            ways.insert(0, user_code.pickle_with_code)
        fault = ""
        for dumps in ways if self._agent is not None else ():
            try:
                return _Parcel(self._origin, dumps(self._agent))
            except Exception as error:  # each library refuses with an error of its own
                fault = str(error)
        return _Parcel(self._origin, None, fault)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._parcel,)


@dataclasses.dataclass(frozen=True)
class _Parcel:
    """A snapshot in another process. It is opened by the task, where errors can be reported."""

    origin: _Origin
    pickled: bytes | None
    fault: str = ""

    def __call__(self) -> Agent:
        with _opening:
            if self.origin.token not in _opened:
                _opened[self.origin.token] = self._open()
            agent = _opened[self.origin.token]
            while len(_opened) > _KEPT:
                del _opened[next(iter(_opened))]
        if agent is None:
            return self.origin.load_again()
        return copy_if_possible(agent)

    def _open(self) -> Agent | None:
        origin, fault = self.origin, self.fault
        if origin.version != potion_env.__version__:
            raise ValueError(
                f"a worker has potion-env {potion_env.__version__}, not {origin.version}"
            )
        if origin.sources is not None:
            user_code.forget()
            user_code.look_in(origin.folder)
        if self.pickled is not None:
            try:
                agent: Agent = pickle.loads(self.pickled)
            except Exception as error:
                fault = f"{type(error).__name__}: {error}"
            else:
                origin.require_same_sources()
                return agent
        if origin.spec is None:
            raise ValueError(
                f"entrant {origin.name!r} cannot be sent to a worker ({fault}): "
                "name it as module:attribute, or play with one worker"
            )
        return None


_made_here: weakref.WeakValueDictionary[uuid.UUID, Snapshot] = weakref.WeakValueDictionary()
_opened: dict[uuid.UUID, Agent | None] = {}
_opening = threading.Lock()


def _arrive(parcel: _Parcel) -> Callable[[], Agent]:
    """Dask may pickle a task and run it in this process, where the user's modules must stay."""
    return _made_here.get(parcel.origin.token, parcel)
