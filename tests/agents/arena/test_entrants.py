"""An entrant is fixed when its match starts, whatever then happens to its files."""

import shutil
import sys
from pathlib import Path

import loky
import pytest

from potion_agents import compare, load
from potion_agents.loading import PRETRAINED
from potion_agents.models.weights import Weights
from support import first_move, games_of

MINE = """
import pathlib
import helper

SIGN = int(pathlib.Path(__file__).with_name("model.txt").read_text())

def act(game):
    return game.legal_actions()[helper.index() * SIGN * 1]
"""
EDITS = {
    "module": ("mine.py", MINE.replace("* 1]", "* 0]")),
    "helper": ("helper.py", "def index(): return 0 * 1"),
    "model": ("model.txt", "0"),
}


def write_mine(code=MINE):
    """An agent that plays its last legal move. After any of the edits it plays its first."""
    Path("mine.py").write_text(code)
    Path("helper.py").write_text("def index(): return 0 - 1")
    Path("model.txt").write_text("1")


def play(agent, other="greedy", **settings):
    return games_of(compare({"me": agent, "other": other}, 64, max_rounds=2, **settings))


def last_move(game):
    return game.legal_actions()[-1]


def meddler(change):
    """An opponent that makes a change as soon as the match is under way."""

    def act(game):
        change()
        return first_move(game)

    return act


class Meddling(loky.ProcessPoolExecutor):
    """Workers that start only after a change."""

    change = None

    def submit(self, *args):
        if self.change:
            self.change()
            self.change = None  # a second write could empty a file while a worker reads it
        return super().submit(*args)


@pytest.fixture(scope="module")
def workers():
    """They outlive a match, as those of a cluster do."""
    with Meddling(1) as executor:
        yield executor


@pytest.fixture
def executor(workers):
    workers.change = None
    return workers


def test_a_weights_file_that_is_replaced(project):
    def replace():
        other.save("agent.safetensors")

    shutil.copy(PRETRAINED / "ppo-v1.safetensors", "agent.safetensors")
    other = Weights.load("agent.safetensors")
    other.tensors["score.weight"] *= -1
    expected = play("ppo-v1", first_move, workers=1)
    replaced = []
    opponent = meddler(lambda: replaced or replaced.append(replace()))
    assert play(project, opponent, workers=1) == expected != play(project, first_move, workers=1)


def test_an_object_that_is_changed():
    class Learning:
        index = -1

        def act(self, game):
            return game.legal_actions()[self.index]

    agent = Learning()
    opponent = meddler(lambda: setattr(agent, "index", 0))
    assert play(agent, opponent, workers=1) == play(last_move, first_move, workers=1)


@pytest.mark.parametrize("edit", EDITS)
def test_files_that_change_before_a_worker_reads_them(edit, project, executor):
    write_mine()
    name, text = EDITS[edit]
    executor.change = lambda: Path(name).write_text(text)
    assert play("mine:act", executor=executor) == play(last_move, workers=1)
    assert Path(name).read_text() == text


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("first_use", ["match", "import"])
def test_files_that_change_between_matches(edit, first_use, project, executor):
    write_mine()
    if first_use == "match":
        assert play("mine:act", executor=executor) == play(last_move, workers=1)
    else:
        load("mine:act")
    name, text = EDITS[edit]
    Path(name).write_text(text)
    remote = play("mine:act", executor=executor)
    assert remote == play("mine:act", workers=1) == play(first_move, workers=1)


def test_an_object_is_played_as_it_is_in_memory(project, executor):
    write_mine()
    agent = load("mine:act")
    sys.modules["mine"].SIGN = 0
    assert play(agent, executor=executor) == play(first_move, workers=1)
    Path("helper.py").write_text(EDITS["helper"][1])
    with pytest.raises(ValueError, match=r"helper\.py has been edited since it was imported"):
        play(agent, executor=executor)


ORDINARY = """
import enum, functools, logging, random, threading
import helper
from helper import SEEN

logging.getLogger("mine").setLevel(5)
LOCK, NOTHING = threading.Lock(), object()

class Mode(enum.Enum):
    FIRST, ANY = range(2)

@functools.cache
def mode():
    return Mode.ANY

class Bot:
    def __init__(self):
        random.seed(4)

    def act(self, game, given=NOTHING):
        helper.note(game.round)
        assert helper.last == SEEN[-1] == game.round and given is NOTHING
        assert mode() is Mode.ANY and logging.getLogger("mine").level == 5
        with LOCK:
            return random.choice(game.legal_actions())
"""


def test_a_module_works_on_a_worker_as_it_does_here(project, executor):
    Path("mine.py").write_text(ORDINARY)
    Path("helper.py").write_text(
        "SEEN, last = [], None\ndef note(x):\n    global last\n    last = x; SEEN.append(x)"
    )
    assert play("mine:Bot", workers=1) == play("mine:Bot", executor=executor)


LOCKED = """
import pathlib, threading

class Bot:
    def __init__(self):
        self.lock = threading.Lock()
        self.index = int(pathlib.Path(__file__).with_name("model.txt").read_text()) - 2

    def act(self, game):
        return game.legal_actions()[self.index]
"""


def test_what_cannot_be_copied_is_loaded_again_and_checked(project, executor):
    write_mine(LOCKED)
    assert play("mine:Bot", executor=executor) == play(last_move, workers=1)
    with pytest.raises(ValueError, match=r"'me' cannot be sent to a worker .*lock"):
        play(load("mine:Bot"), executor=executor)
    with pytest.raises(ValueError, match="something that it reads differs"):
        play("mine:Bot", meddler(lambda: Path("model.txt").write_text("2")), workers=1)


def test_a_module_of_the_same_name_in_another_folder(project, monkeypatch):
    for folder, index, twin in (("a", 0, first_move), ("b", -1, last_move)):
        (project / folder).mkdir()
        monkeypatch.chdir(project / folder)
        Path("mine.py").write_text(f"def act(game): return game.legal_actions()[{index}]")
        assert play("mine:act", workers=1) == play(twin, workers=1)


@pytest.mark.parametrize(
    "member",
    [
        "def __init__(self): self.index = INDEX",
        "@property\n    def index(self): return INDEX",
        "@staticmethod\n    def find(): return INDEX\n    index = property(lambda x: x.find())",
    ],
)
def test_an_edit_shows_in_any_part_of_a_class(member, project):
    def write(index):
        Path("mine.py").write_text(
            f"class Bot:\n    {member.replace('INDEX', index)}\n"
            "    def act(self, game): return game.legal_actions()[self.index]\n"
            "class Link: pass\n"
            "chain = None\n"
            "for _ in range(5000): link = Link(); link.next, chain = chain, link\n"
        )

    write("0")
    assert play("mine:Bot", workers=1) == play("mine:Bot", workers=1)
    write("-1")
    assert play("mine:Bot", workers=1) == play(last_move, workers=1)


def test_a_module_that_no_longer_imports_is_not_played_from_memory(project):
    (project / "mine.py").write_text("def act(game):\n    return game.legal_actions()[0]\n")
    compare(["mine:act", "greedy"], 2, max_rounds=1, workers=1)
    (project / "mine.py").write_text("def act(game:")
    with pytest.raises(ValueError, match="importing 'mine' failed"):
        compare(["mine:act", "greedy"], 2, max_rounds=1, workers=1)
