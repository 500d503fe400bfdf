"""Fixing an agent at one moment, and getting that same agent to other processes."""

import contextlib
import dataclasses
import functools
import pickle
import threading
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import potion_env
from potion_env import Agent
from potion_env.envs.player import copy_if_possible

from .. import user_code
from ..loading import agent_maker
from ..specs import split_import, split_settings
from . import identity, modules

_KEPT = 16  # unpickled agents that a worker keeps from one chunk to the next


@dataclasses.dataclass(frozen=True)
class _Copier:
    name: str
    agent: Agent | None  # None if it cannot be copied
    make: Callable[[], Agent] | None  # for an agent named as module:attribute
    made_as: str | None  # the digest of what that gives, if it gives the same each time

    def __call__(self) -> Agent:
        if self.agent is not None:
            if self.make:  # for what else a constructor does, such as seeding `random`
                with contextlib.suppress(Exception):
                    self.make()
            return copy_if_possible(self.agent)
        assert self.make is not None
        agent = self.make()
        if self.made_as is not None and self.made_as != identity.of_object(agent):
            raise ValueError(
                f"entrant {self.name!r} cannot be copied, so it was made again, "
                "but something that it reads differs from what the match began with"
            )
        return agent


def _maker(spec: str, folder: str) -> Callable[[], Agent]:
    return agent_maker(*split_settings(spec), folder)


class FrozenAgent:
    """Each call gives a new copy of an agent, or of a `module:attribute`, as it was at first.

    Those with the same `group` share their modules on a worker. Our own agents need none.
    """

    def __init__(self, name: str, given: Agent | str, group: uuid.UUID | None) -> None:
        self._spec = given if isinstance(given, str) else None
        self._token, self._group, self._folder = uuid.uuid4(), group, str(Path.cwd())
        make = _maker(given, self._folder) if isinstance(given, str) else None
        agent = make() if make else cast(Agent, given)
        kept: Agent | None = copy_if_possible(agent)
        made_as = None
        if kept is agent and make and (again := make()) is not agent:
            kept, made_as = None, identity.of_object(agent)
            if made_as != identity.of_object(again):  # it notes the time, say
                made_as = None
        self._copier = _Copier(name, kept, make, made_as)
        self._sources = modules.sources() if group else {}
        _made_here[self._token] = self

    def __call__(self) -> Agent:
        return self._copier()

    @functools.cached_property
    def _serialised(self) -> "_Serialised":
        copier, pickled, fault = self._copier, None, ""
        named = self._spec and split_import(split_settings(self._spec)[0])
        homes: set[str | None] = {named[0]} if named else set()
        try:
            pickled = modules.dumps(copier.agent, homes)
        except Exception as error:  # each library refuses with an error of its own
            fault = str(error)
        return _Serialised(
            name=copier.name,
            pickled=pickled,
            fault=fault,
            spec=self._spec,
            made_as=copier.made_as,
            sources=self._sources,
            variables=modules.variables_of(homes) if self._group else {},
            folder=self._folder,
            version=potion_env.__version__,
            token=self._token,
            group=self._group,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _deserialise, (self._serialised,)


@dataclasses.dataclass(frozen=True)
class _Serialised:
    """A frozen agent in another process. It is opened by the task, where errors can be reported."""

    name: str
    pickled: bytes | None
    fault: str  # why the agent could not be pickled
    spec: str | None
    made_as: str | None
    sources: dict[str, tuple[str, bytes]]
    variables: modules.Variables
    folder: str
    version: str
    token: uuid.UUID
    group: uuid.UUID | None

    def __call__(self) -> Agent:
        with _opening:
            copier = _opened[self.token] = _opened.get(self.token) or self._open()
            while len(_opened) > _KEPT:
                del _opened[next(iter(_opened))]
        return copier()

    def _open(self) -> _Copier:
        global _imported_for
        if (own := potion_env.__version__) != self.version:
            raise ValueError(f"a worker has potion-env {own}, and not {self.version}")
        if self.group and self.group != _imported_for:  # use nothing from an earlier match
            _imported_for = self.group
            user_code.forget()
            user_code.look_in(self.folder)
        agent, fault = None, self.fault
        with modules.importing_from(self.sources):
            modules.adopt(self.variables)
            make = _maker(self.spec, self.folder) if self.spec else None
            try:
                agent = None if self.pickled is None else pickle.loads(self.pickled)
            except Exception as error:
                fault = f"{type(error).__name__}: {error}"
        if agent is None and make is None:
            raise ValueError(
                f"entrant {self.name!r} cannot be sent to a worker ({fault}): "
                "name it as module:attribute, or play with one worker"
            )
        return _Copier(self.name, agent, make, self.made_as)


_made_here: weakref.WeakValueDictionary[uuid.UUID, FrozenAgent] = weakref.WeakValueDictionary()
_opened: dict[uuid.UUID, _Copier] = {}
_imported_for: uuid.UUID | None = None
_opening = threading.Lock()


def _deserialise(serialised: _Serialised) -> Callable[[], Agent]:
    """Dask may pickle a task and run it in this process, where the user's modules must stay."""
    return _made_here.get(serialised.token, serialised)
