"""Fixing an agent at one moment, so that each chunk gets a copy of it as it was then."""

import contextlib

from potion_env import Agent
from potion_env.envs.player import copy_if_possible

from ..loading import agent_maker
from ..specs import split_import, split_settings
from ..text.agent import TextAgent
from ..user_code import identity
from ..user_code.code import Code
from ..user_code.parcel import NotSent, Parcel


class Copies:
    """Each call gives a new copy of an agent, or of a `module:attribute`, in any process."""

    def __init__(self, name: str, given: Agent | str, code: Code) -> None:
        self._name, self._code = name, code
        self._spec = given if isinstance(given, str) else None
        self._made_as: str | None = None  # for one that is made each time, if it comes out the same
        agent = self._make() if isinstance(given, str) else given
        kept: Agent | None = copy_if_possible(agent)
        if kept is agent and self._spec and (again := self._make()) is not agent:
            kept, made_as = None, identity.of_object(agent)
            if made_as == identity.of_object(again):  # and does not note the time, say
                self._made_as = made_as
        self.is_shared = kept is agent  # so it can play only one chunk at a time
        self.concurrency = agent._caller.concurrency if isinstance(agent, TextAgent) else 0
        named = self._spec and split_import(split_settings(self._spec)[0])
        self._parcel = Parcel(kept, code, *named[:1] if named else ())

    def _make(self) -> Agent:
        make = agent_maker(*split_settings(str(self._spec)), self._code)
        with self._code.in_use():
            return make()

    def __call__(self) -> Agent:
        try:
            kept = self._parcel.open()
        except NotSent as fault:
            if self._spec is None:
                raise ValueError(
                    f"entrant {self._name!r} {fault}: "
                    "name it as module:attribute, or play with one worker"
                ) from None
            kept = None
        if kept is not None:
            if self._spec:  # for what else a constructor does, such as seeding `random`
                with contextlib.suppress(Exception):
                    self._make()
            return copy_if_possible(kept)
        agent = self._make()
        if self._made_as is not None and self._made_as != identity.of_object(agent):
            raise ValueError(
                f"entrant {self._name!r} cannot be copied, so it was made again, "
                "but something that it reads differs from what the match began with"
            )
        return agent
