"""An arena folder: it resumes, and only with the agents that began it."""

import errno
import functools
import json
import os
import random
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from potion_agents import EntrantError, compare, load
from potion_agents.cli import main
from potion_env import GameBatch
from support import DATA, first_move, games_of


def play(agent, games=40, **settings):
    settings = {"out": "run", "workers": 1} | settings
    return compare({"me": agent, "other": "greedy"}, games, max_rounds=2, **settings)


@pytest.mark.slow
@pytest.mark.base_install
def test_a_run_that_loses_a_worker_resumes(tmp_path):
    fuse, last_deal = tmp_path / "fuse", GameBatch.from_deals([199], seed=0)[0].key()

    def fragile(game):
        if game.key() == last_deal and fuse.exists():
            # The other worker may be slow to finish the first chunk, which is stored first.
            while not list((tmp_path / "run").glob("chunks/*.npz")):
                time.sleep(0.05)
            os._exit(1)
        return first_move(game)

    def play(**settings):
        return compare([fragile, "greedy"], 400, max_rounds=3, **settings)

    fuse.touch()
    with pytest.raises(
        RuntimeError, match=r"worker was lost while it ran entrant 'fragile'\. Repeat"
    ):
        play(out=tmp_path / "run", workers=2)
    fuse.unlink()
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "run").glob("chunks/*.npz")}
    assert 0 < len(kept) < 8
    assert games_of(play(out=tmp_path / "run", workers=1)) == games_of(play(workers=1))
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())

    next(iter(kept)).write_bytes(b"damaged")
    assert play(out=tmp_path / "run", workers=1).games == 400
    with pytest.raises(FileExistsError, match="other seed"):
        play(out=tmp_path / "run", seed=1)
    with pytest.raises(FileExistsError, match="other files"):
        play(out=tmp_path)


def test_the_released_format_still_opens(tmp_path):
    saved = shutil.copytree(DATA / "arena-v1", tmp_path / "run")
    results = compare(["greedy", "random"], 8, out=saved, workers=1).to_dict()
    # SciPy's versions differ in an interval's last digits.
    results, released = (
        json.loads(text, parse_float=lambda number: f"{float(number):.7g}")
        for text in (json.dumps(results), (DATA / "arena-v1" / "results.json").read_text())
    )
    released["rules"] |= {"help_cost": 2, "skill_points": 4}
    assert results == released | {"version": results["version"]}  # times included


def test_a_folder_is_resumed_only_by_the_same_agents(project):
    (project / "two.py").write_text(
        "def pick(game, index=0):\n    return game.legal_actions()[index]\n"
        "def last(game):\n    return pick(game, -1)\n"
    )
    makers = [
        lambda: "two:pick",
        lambda: "./two.py:last",
        lambda: "two:pick:index=-1",
        lambda: first_move,
        lambda: lambda game: game.legal_actions()[-1],
        lambda: load("planner:samples=1"),
        lambda: load("planner:samples=2"),
        lambda: load("champion:samples=2"),
    ]

    def play(number, folder):
        entrants = {"me": makers[number](), "other": "greedy"}
        return compare(entrants, 2, max_rounds=1, workers=1, out=str(folder)).to_dict()

    for number in range(len(makers)):
        assert play(number, number) == play(number, number)
    for number in range(len(makers)):
        with pytest.raises(FileExistsError, match="other entrants"):
            play(number - 1, number)
    assert play(0, 0)["entrants"][1]["identity"] == "greedy-v1"


def test_a_folder_is_taken_from_the_start_of_its_match(tmp_path):
    def intruder(game):
        with pytest.raises(FileExistsError, match="other entrants"):
            compare(["random", "greedy"], 2, workers=1, out=tmp_path / "run")
        return first_move(game)

    assert compare([intruder, "greedy"], 2, max_rounds=1, workers=1, out=tmp_path / "run").games
    (tmp_path / "match.json").write_text('{"mine": 1}')
    shutil.rmtree(tmp_path / "run")
    with pytest.raises(ValueError, match="format"):
        compare(["random", "greedy"], 2, workers=1, out=tmp_path)
    assert (tmp_path / "match.json").read_text() == '{"mine": 1}'


def test_a_failed_start_does_not_block_its_folder(tmp_path):
    with pytest.raises(ValueError, match="workers"):
        compare(["random", "greedy"], 2, workers=0, out=tmp_path)
    with pytest.raises(EntrantError):
        compare([lambda game: 0, "greedy"], 2, workers=1, out=tmp_path)
    assert compare(["random", "greedy"], 4, workers=1, out=tmp_path).games == 4


def nth(game, index):
    return game.legal_actions()[index]


class Slotted:
    __slots__ = ("index",)

    def __init__(self, index):
        self.index = index

    def act(self, game):
        return nth(game, self.index)


def from_a_file(index):
    Path("model.txt").write_text(str(index))
    return lambda game: nth(game, int(Path("model.txt").read_text()))


def by_name(index):
    Path("mine.py").write_text(
        "def act(game):\n"
        "    with open('model.txt') as model:\n"
        "        return game.legal_actions()[int(model.read())]\n"
    )
    from_a_file(index)
    return "mine:act"


@pytest.mark.parametrize(
    "make",
    [
        lambda index: functools.partial(nth, index=index),
        lambda index: lambda game: nth(game, index),
        lambda index: Slotted(index).act,
        Slotted,
        from_a_file,
        by_name,
    ],
    ids=["partial", "closure", "method", "slots", "file", "name"],
)
def test_saved_games_are_never_credited_to_another_agent(make, project, capsys):
    first = play(make(0))
    assert (first.reused, capsys.readouterr().err) == (0, "")
    with pytest.raises(FileExistsError, match="other entrants"):
        play(make(-1))
    again = play(make(0))
    assert (again.reused, again.to_dict()) == (40, first.to_dict())
    assert capsys.readouterr().err == "Reused 40 games saved in run\n"


@pytest.mark.extras
def test_networks_are_told_apart_by_their_weights(project):
    import torch  # noqa: PLC0415

    class Net(torch.nn.Module):
        def __init__(self, weight):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Sequential(torch.nn.Linear(1, 1, False)))
            torch.nn.init.constant_(self.layers[0][0].weight, weight)

        def act(self, game):
            return first_move(game)

    play(Net(1))
    with pytest.raises(FileExistsError, match="other entrants"):
        play(Net(2))
    assert play(Net(1)).reused == 40


class Unseeded:
    def __init__(self):
        self.rng = np.random.default_rng()

    def act(self, game):
        return self.rng.choice(game.legal_actions())


def unseeded(share):
    return lambda game: nth(game, 0 if random.random() < share else -1)


@pytest.mark.parametrize("make", [Unseeded, lambda: unseeded(0.5)])
def test_games_that_cannot_be_verified_are_reused_only_when_asked(make, project):
    first = play(make())
    with pytest.raises(FileExistsError, match="pass --reuse-unverified"):
        play(make())
    again = play(make(), reuse_unverified=True)
    assert (again.reused, again.to_dict()) == (40, first.to_dict())
    with pytest.raises(ValueError, match="there is none"):
        play(make(), reuse_unverified=True, out=None)


def test_trusting_costs_no_call(project, capsys):
    Path("mine.py").write_text(
        "import pathlib\n"
        "def act(game):\n"
        "    assert not pathlib.Path('outage').exists()\n"
        "    return game.legal_actions()[0]\n"
    )
    command = ["arena", "mine:act", "greedy", "--games=4", "--workers=1", "--out=run"]
    assert main(command) == 0
    Path("outage").touch()
    assert main(command) == 1
    assert "Repeat the command to resume" in capsys.readouterr().err
    assert main([*command, "--reuse-unverified"]) == 0
    assert not Path("run/failure.json").exists()


@pytest.mark.parametrize("where", ["at the top", "in the function"])
def test_an_edited_helper_has_all_the_games_played_again(where, project):
    late = GameBatch.from_deals([39], seed=0)[0].key()  # in the last chunk
    imports = "from helper import ODD; "
    top, inside = (imports, "") if where == "at the top" else ("", imports)
    Path("mine.py").write_text(
        f"{top}\ndef act(game):\n    {inside}return game.legal_actions()[-(game.key() == ODD)]\n"
    )

    def play_with(odd):
        Path("helper.py").write_text(f"ODD = {odd}")
        return play("mine:act", 80).reused

    assert [play_with(odd) for odd in (0, 0, 1, 1)] == [0, 80, 0, 80]
    with pytest.raises(FileExistsError, match="did not play the saved games as before"):
        play_with(late)


def test_a_match_resumes_under_the_versioned_name(project):
    compare(["ppo-v1", "greedy"], 2, max_rounds=1, records=1, out="run")
    saved = Path("run/match.json")
    saved.write_text(saved.read_text().replace('"name": "ppo-v1"', '"name": "ppo"'))  # as in 0.1.0
    with pytest.raises(FileExistsError, match=r"other entrants \(ppo-v1, greedy-v1\)"):
        compare(["ppo", "greedy"], 2, max_rounds=1, records=1, out="run")
    results = compare(["ppo-v1", "greedy-v1"], 2, max_rounds=1, records=1, out="run")
    assert (results.reused, results.records[1].names) == (2, ["greedy-v1", "ppo-v1"])


def test_a_file_system_without_locks(project, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.raises(OSError, match="cannot write to run: its file system has no file locks"):
        play("random")


def test_objects_resume_a_folder_of_an_earlier_release(project):
    """It was written by 0.1.0 on NumPy 2.0, for this very agent."""
    shutil.copytree(DATA / "arena-v1-object", "run")
    with pytest.raises(FileExistsError, match="other entrants"):
        play(functools.partial(nth, index=0), 4)
    assert play(functools.partial(nth, index=-1), 4).reused == 4


def test_the_same_match_twice_at_once_is_refused(project):
    def intruder(game):
        with pytest.raises(FileExistsError, match="another run is writing to run"):
            play(intruder, 2)
        assert Path("run/match.json").exists()
        return first_move(game)

    assert play(intruder, 2).games == 2
    assert not list(project.rglob(".*"))


def test_half_written_files_are_removed(project):
    play("random")
    for name in ("chunks/.000000000-000000016.npz.123.partial", ".results.json.9f.partial"):
        Path("run", name).touch()
    Path("run/.notes.partial").touch()
    play("random")
    assert [path.name for path in project.rglob(".*")] == [".notes.partial"]


def test_trust_does_not_reach_to_an_agent_of_another_name(project):
    settings = {"max_rounds": 1, "workers": 1, "out": "run", "reuse_unverified": True}
    compare({"model-a": unseeded(0.5), "other": "greedy"}, 2, **settings)
    with pytest.raises(FileExistsError, match=r"other entrants \(model-a"):
        compare({"model-b": unseeded(0.9), "other": "greedy"}, 2, **settings)


def test_games_that_an_earlier_release_saved_twice_are_played_anew(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("potion_agents.arena.running.same_agents", lambda _: ())
        assert play("greedy", 8).to_dict()["deals"] == 4
    assert play("greedy", 8).to_dict()["deals"] == 8


def test_a_module_that_the_agent_never_imports_is_not_run(project):
    Path("script.py").write_text("open('ran', 'w').close()")
    Path("mine.py").write_text(
        "class Bot:\n"
        "    def act(self, game):\n"
        "        return game.legal_actions()[0]\n"
        "    def retrain(self):\n"
        "        import script\n"
    )
    assert [play("mine:Bot").reused for _ in range(2)] == [0, 40]
    assert not Path("ran").exists()
