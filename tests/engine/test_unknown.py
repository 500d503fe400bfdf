"""What the engine does not know is an error, and is never played as something else."""

import pytest

import potion_agents
from potion_env import ACTIONS, PHASES
from potion_env.engine import state
from potion_env.engine.cpu import calls
from potion_env.engine.legal import WORD
from support import played, position

NUMBERS = {action.name: action.number for action in ACTIONS}


def allowing(action, **fields):
    """A game that takes one action for legal, as it would after half of a change to the rules."""
    game = played(position(["RBRB"]))
    game._structs["legal"] = 0
    game._structs["legal"][0, action // WORD] = 1 << action % WORD
    for name, value in fields.items():
        game._structs[name] = value
    return game


@pytest.mark.parametrize(
    ("action", "fields", "cause"),
    [
        ("draw 1", {}, "unknown action in a turn"),
        ("a1", {"phase": state.MARKING, "effect": state.LOVE}, "marks no cells"),
        ("end", {"phase": state.REPEATING}, "unknown potion"),
        ("a1", {"phase": len(PHASES)}, "no action can be played in this phase"),
    ],
)
def test_playing(action, fields, cause):
    with pytest.raises(ValueError, match=cause):
        allowing(NUMBERS[action], **fields).play(action)


def test_listing_the_legal_actions():
    with pytest.raises(ValueError, match="unknown phase"):
        calls.resume_one(allowing(0, phase=len(PHASES))._structs, False)


def test_greedy():
    with pytest.raises(ValueError, match="unknown action"):
        potion_agents.load("greedy").act(allowing(len(ACTIONS)))
