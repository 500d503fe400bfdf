"""Who sits where: people, built-in agents, and the agents that the command line names."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from potion_env import Agent, Record, Rules
from potion_env.envs.player import copy_if_possible

from ..analysis.decision import ADVISER
from ..loading import BUILT_IN, load_built_in, versioned, warm_up

HUMAN = "human"


def _name_of(seat: str) -> str:
    return "Player" if seat == HUMAN else Path(seat).name[:100]


def names_of(seats: Sequence[str]) -> list[str]:
    """As the board and the record show them."""
    names = list(map(_name_of, seats))
    return [
        f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]


def with_person_at(seats: Sequence[str], seat: int) -> list[str]:
    """If an agent sat there, the champion takes over from any people."""
    if seats[seat] == HUMAN:
        return list(seats)
    others = [ADVISER if each == HUMAN else each for each in seats]
    return [*others[:seat], HUMAN, *others[seat + 1 :]]


@dataclasses.dataclass(frozen=True)
class Players:
    """Those who can take a seat. Neither a page nor a file can have anything else loaded."""

    named: Mapping[str, Agent]

    @property
    def choices(self) -> list[str]:
        return list(dict.fromkeys([HUMAN, *self.named, *BUILT_IN]))

    def __contains__(self, seat: str) -> bool:
        return seat in self.choices or versioned(seat) is not None

    def called(self, name: str) -> str | None:
        """The seat that a record's name stands for, if its player is to be had."""
        known = {_name_of(seat): seat for seat in self.choices}
        bare = re.sub(r" \d$", "", name)
        return known.get(name) or known.get(bare) or versioned(bare)

    def seats_in(self, record: Record) -> list[str]:
        return [self.called(name) or ADVISER for name in record.names]

    def agent(self, seats: Sequence[str], seat: int, rules: Rules, seed: int) -> Agent:
        name = seats[seat]
        agent = copy_if_possible(self.named[name]) if name in self.named else load_built_in(name)
        if agent is self.named.get(name) and hasattr(agent, "reset") and seats.count(name) > 1:
            raise ValueError(f"{name} cannot be copied for several seats: give it a __deepcopy__")
        warm_up(agent, rules)
        if hasattr(agent, "reset"):
            agent.reset(seat, seed)
        return agent
