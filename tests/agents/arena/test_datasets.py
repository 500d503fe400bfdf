"""What the arena writes as Parquet: data sets and statistics."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from potion_agents import compare, dataset, load
from potion_agents.cli import main
from potion_env import Game
from support import DATA, first_move, midgame, position, python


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


@pytest.mark.parametrize("rules", [{"countdown": 1, "help_cost": 3}, {"max_rounds": 3}])
def test_the_rows_make_transitions(rules, tmp_path):
    match = {"games": 6, "players": 3, "workers": 1, **rules}
    dataset(["greedy", "random"], tmp_path / "d.parquet", **match)
    table = pd.read_parquet(tmp_path / "d.parquet")
    for number, record in enumerate(compare(["greedy", "random"], records=2, **match).records):
        *games, end = record.replay()
        rows = table[table.game == number]
        assert set(rows.deal) == {number // 3} and bool(end.winners) == ("countdown" in rules)
        assert np.stack(rows.win_shares).tolist() == [[s in end.winners for s in range(3)]] * len(
            games
        )
        for seat, own in rows.groupby("seat"):
            scores = [game.scores[seat] for game in games if game.current_player == seat]
            assert own.points.tolist() == np.diff([*scores, end.scores[seat]]).tolist()
            earlier = [False] * (len(own) - 1)
            assert own.terminated.tolist() == [*earlier, bool(end.winners)]
            assert own.truncated.tolist() == [*earlier, not end.winners]
    assert number == 5


def test_a_shared_win_is_no_truncation(tmp_path):
    level = position([], countdown=0)
    dataset(["greedy"], tmp_path / "d.parquet", 1, starts=[level], workers=1)
    last = pd.read_parquet(tmp_path / "d.parquet").iloc[-1]
    assert (last.outcome, last.terminated, last.truncated) == (0, True, False)
    assert last.win_shares.tolist() == [0.5, 0.5]


def test_the_games_of_one_start_have_one_deal(tmp_path):
    starts = [midgame(seed, 20, max_rounds=6) for seed in range(3)]
    dataset(["greedy", "greedy"], path := tmp_path / "d.parquet", 72, starts=starts, workers=1)
    firsts = pd.read_parquet(path).query("step == 0")
    assert firsts.deal.value_counts().to_dict() == {0: 24, 1: 24, 2: 24}
    assert all((row.observation == starts[row.deal].observe()).all() for row in firsts.itertuples())
    file = pq.ParquetFile(path)
    groups = [set(file.read_row_group(n)["game"].to_pylist()) for n in range(file.num_row_groups)]
    assert len(groups) > 1 and sum(map(len, groups)) == 72
    stats = compare(["greedy", "greedy"], 6, starts=starts, workers=1).to_pandas()
    assert stats.start.tolist() == [0] * 4 + [1] * 4 + [2] * 4


@pytest.mark.parametrize("version", [1, 2])
def test_the_released_columns_are_still_written(version, tmp_path):
    dataset(["greedy"], tmp_path / "d.parquet", 1, workers=1, max_rounds=2)
    released = pd.read_parquet(DATA / f"dataset-v{version}.parquet")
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


def test_parts_without_todays_columns_are_played_again(project):
    def agent(game):
        if Path("fuse").exists() and list(project.glob("*.parts/chunks/*.npz")):
            raise KeyboardInterrupt
        return first_move(game)

    Path("fuse").touch()
    with pytest.raises(KeyboardInterrupt):
        dataset([agent], "d.parquet", 40, workers=1, max_rounds=1)
    Path("fuse").unlink()
    (part,) = project.glob("*.parts/chunks/*.npz")
    with np.load(part) as saved:
        old = {name: saved[name] for name in pq.read_schema(DATA / "dataset-v1.parquet").names}
    np.savez(part, **old)
    dataset([agent], "d.parquet", 40, workers=1, max_rounds=1)
    assert pd.read_parquet("d.parquet").truncated.sum() == 2 * 40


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
