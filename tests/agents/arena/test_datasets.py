"""What the arena writes as Parquet: data sets and statistics."""

import json
from pathlib import Path

import pandas as pd
import pytest

from potion_agents import dataset, load
from potion_agents.cli import main
from potion_env import Game
from support import DATA, first_move, python


def test_a_dataset_holds_the_games_decisions(tmp_path):
    rows = dataset(["greedy", "random"], tmp_path / "d.parquet", 40, workers=1)
    table = pd.read_parquet(tmp_path / "d.parquet")
    assert (len(table), table.game.nunique()) == (rows, 40)
    assert [path.name for path in tmp_path.iterdir()] == ["d.parquet"]
    assert table.groupby("entrant").outcome.mean().to_dict() == {"greedy": 1, "random": -1}
    game, greedy = Game(seed=0), load("greedy")
    for row in table[table.game == 0].itertuples():
        assert (row.observation == game.observe()).all()
        assert (row.mask == game.action_mask()).all()
        assert row.seat == game.current_player
        assert row.entrant == "random" or row.action == greedy.act(game)
        game.play(row.action)
    assert game.is_over
    with pytest.raises(FileExistsError):
        dataset(["greedy"], tmp_path / "d.parquet")


def test_the_released_dataset_format_is_still_written(tmp_path):
    dataset(["greedy"], tmp_path / "d.parquet", 1, workers=1, max_rounds=2)
    released = pd.read_parquet(DATA / "dataset-v1.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "d.parquet")[released.columns], released
    )


@pytest.mark.slow
def test_the_command_with_a_module_from_the_current_folder(tmp_path):
    (tmp_path / "bots.py").write_text(
        "class Last:\n    def act(self, game):\n        return game.legal_actions()[-1]\n"
        "def broken(game):\n    raise KeyError('oops')\n"
    )
    command = (
        "-m",
        "potion_agents",
        "arena",
        "--games=40",
        "--max-rounds=20",
        "--workers=2",
        "greedy",
    )
    summary = json.loads(
        python(*command, "bots:Last", "--json", "--stats", "s.parquet", cwd=tmp_path).stdout
    )
    assert [entrant["name"] for entrant in summary["entrants"]] == ["greedy", "bots:Last"]
    assert len(pd.read_parquet(tmp_path / "s.parquet")) == 80
    failed = python(*command, "bots:broken", "--out", "run", cwd=tmp_path, check=False)
    assert failed.returncode == 1
    assert "entrant 'bots:broken'" in failed.stderr
    assert "KeyError: 'oops'" in failed.stderr


def test_a_path_that_looks_like_a_uri(project):
    rows = dataset(["greedy"], "at-12:30/a.parquet", 1, workers=1, max_rounds=1)
    assert len(pd.read_parquet(project / "at-12:30" / "a.parquet")) == rows
    flags = "--games 2 --workers 1 --out at-12:30/run --stats at-12:30/s.parquet"
    assert main(["arena", "greedy", "random", *flags.split()]) == 0
    assert len(pd.read_parquet(project / "at-12:30" / "s.parquet")) == 4


def test_two_datasets_cannot_write_one_file(tmp_path):
    def intruder(game):
        with pytest.raises(FileExistsError, match="another run"):
            write()
        return first_move(game)

    def write():
        return dataset([intruder], tmp_path / "d.parquet", 1, workers=1, max_rounds=1)

    assert write() == len(pd.read_parquet(tmp_path / "d.parquet"))
    assert [path.name for path in tmp_path.iterdir()] == ["d.parquet"]


def test_a_dataset_resumes_only_with_the_same_agent(project, capsys):
    def agent(game):
        if Path("fuse").exists() and list(project.glob("*.parts/chunks/*.npz")):
            raise KeyboardInterrupt
        return game.legal_actions()[int(Path("model").read_text())]

    def write(model):
        Path("model").write_text(model)
        return dataset([agent], "d.parquet", 40, workers=1, max_rounds=1)

    Path("fuse").touch()
    with pytest.raises(KeyboardInterrupt):
        write("0")
    Path("fuse").unlink()
    with pytest.raises(FileExistsError, match="did not play the saved games as before"):
        write("-1")
    write("0")
    assert "Reused 16 games" in capsys.readouterr().err


def last_move(game):
    return game.legal_actions()[-1]


@pytest.mark.parametrize(
    ("entrants", "written"),
    [(["greedy", "greedy"], 20), ([last_move, lambda game: last_move(game)], 10)],
)
def test_no_game_is_written_twice(entrants, written, tmp_path):
    dataset(entrants, tmp_path / "d.parquet", 20, workers=1, max_rounds=2)
    games = pd.read_parquet(tmp_path / "d.parquet").groupby("game").observation
    assert len(games) == len({b"".join(map(bytes, rows)) for _, rows in games}) == written
