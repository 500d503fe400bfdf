"""All that a release promised still holds. A failure here is a break, which needs a reason."""

import json

import pytest

import seeded
import surface
from pin import RELEASES

PINS = {path.stem: json.loads(path.read_bytes()) for path in sorted(RELEASES.glob("*.json"))}
PLAY = {name: played for pins in reversed(PINS.values()) for name, played in pins["play"].items()}

each_release = pytest.mark.parametrize("pins", PINS.values(), ids=PINS)


def accepts_the_same_calls(old, new):
    """Whether parameters were only added, with defaults, and none has moved."""

    def positional(parameters):
        stars = [i for i, each in enumerate(parameters) if each.startswith("*")]
        return parameters[: stars[0]] if stars else parameters

    added = set(new) - set(old)
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and set(old) - {"*"} <= set(new)
        and all("=" in each or each.startswith("*") for each in added)
    )


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        ("a b=1 * c=2", True),
        ("a b=1 d=0 * e=0 c=2 **more", True),
        ("a d=0 b=1 * c=2", False),
        ("a * b=1 c=2", False),
        ("a b=2 * c=2", False),
        ("a b=1", False),
        ("a b=1 * c=2 d", False),
    ],
)
def test_the_comparison_of_parameters(new, accepted):
    assert accepts_the_same_calls(["a", "b=1", "*", "c=2"], new.split()) == accepted


@pytest.mark.extras
@each_release
def test_names_and_arguments(pins):
    now = surface.names()
    for name, old in pins["names"].items():
        assert name in now
        assert old is None or accepts_the_same_calls(old, now[name]), (name, old, now[name])


@each_release
def test_flags(pins):
    now = surface.flags()
    for flag, old in pins["flags"].items():
        assert now[flag] | {"choices": None} == old | {"choices": None}, flag
        assert set(old["choices"]) <= set(now[flag]["choices"]), flag
    commands = {flag.split()[0] for flag in pins["flags"]}
    added = [flag for flag in now if flag not in pins["flags"] and flag.split()[0] in commands]
    assert not [flag for flag in added if now[flag]["required"]]


@pytest.mark.parametrize("name", PLAY)
def test_seeded_play(name):
    assert seeded.cases()[name]() == PLAY[name]
