"""Learning from data sets."""

import csv
import shutil

import numpy as np
import pandas
import pyarrow.parquet as pq
import pytest

from potion_agents import compare, dataset, load
from potion_agents.cli import main
from potion_agents.models.weights import Weights
from potion_agents.training import Settings, resume, train
from potion_agents.training.examples import DataSet
from potion_env import GameBatch, Rules
from support import DATA

RULES = Rules(players=3, countdown=1)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "games.parquet"
    dataset(["greedy", "random"], path, 90, rules=RULES, workers=1)
    return path


@pytest.fixture(scope="module")
def without_shares(data):
    """As in format 1."""
    pandas.read_parquet(data).drop(columns="win_shares").to_parquet(data.with_stem("old"))
    return data.with_stem("old")


def imitate(out, data, rules=None, **settings):
    settings = {"steps": 1, "batch_size": 128, "rating_games": 1} | settings
    return train(out, Settings("imitate", data=data, **settings), rules, progress=False)


def everything(data, teacher=None):
    pieces = DataSet(str(data), [RULES], teacher).one_pass(np.random.default_rng(0))
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


@pytest.mark.slow
def test_it_copies_the_teacher_and_learns_who_wins(data, tmp_path):
    agent = imitate(tmp_path, data, teacher="greedy", steps=15_000)
    assert Weights.load(agent).trained_on == (RULES,)
    resume(tmp_path, steps=20_000, progress=False)
    last = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))[-1]
    assert float(last["agreement"]) > 0.5
    assert compare([agent, "random"], 30, rules=RULES, workers=1).win_rate().value > 0.9
    # The teacher won nearly every game, and the values are by seat.
    batch = GameBatch.from_deals(range(12), seed=0, rules=RULES)
    for stop in range(12):
        batch.play(batch.random_actions(), np.arange(12) > stop)
    assert (load(agent).evaluate(batch).values.argmax(axis=1) == batch.current_player).all()


def test_each_example_has_every_seats_share_of_the_win(data):
    table = pandas.read_parquet(data)
    winners = table[table.outcome == 1].groupby("game").seat.first()
    places = (table.game.map(winners) - table.seat) % 3
    expected = {(o.tobytes(), place) for o, place in zip(table.observation, places, strict=True)}
    observations, _, _, shares = everything(data)
    found = zip(observations, shares.argmax(axis=1), strict=True)
    assert {(o.tobytes(), place) for o, place in found} == expected
    assert len(shares) == len(table)
    assert len(everything(data, "greedy")[0]) == (table.entrant == "greedy").sum()


def test_a_file_that_pandas_saved_again_is_read_in_pieces(data, tmp_path, monkeypatch):
    pandas.read_parquet(data).to_parquet(again := tmp_path / "again.parquet")
    assert pq.ParquetFile(again).num_row_groups == 1
    monkeypatch.setattr("potion_agents.training.examples._PIECE_ROWS", 1000)
    pieces = list(DataSet(str(again), [RULES], None).one_pass(np.random.default_rng(0)))
    assert max(len(piece.actions) for piece in pieces) == 1000
    assert sorted(everything(again)[2]) == sorted(everything(data)[2])
    with pytest.raises(ValueError, match="lost its metadata: give its rules"):
        imitate(tmp_path / "run", again)
    with pytest.raises(ValueError, match="games for 3 players: give their rules"):
        imitate(tmp_path / "run", again, Rules())


def test_games_with_one_number_are_kept_apart(without_shares, tmp_path):
    table = pandas.read_parquet(without_shares).query("game < 6")
    shares = []
    for games in (table.game, table.game % 2):  # as when data sets are joined
        table.assign(game=games).to_parquet(path := tmp_path / "joined.parquet")
        shares.append(everything(path)[3].tolist())
    assert shares[0] == shares[1]


def targets(data):
    observations, _, actions, shares = everything(data)
    return sorted(zip(map(bytes, observations), actions, map(bytes, shares), strict=True))


def test_stated_shares_need_no_other_row(data, without_shares, tmp_path):
    table, path = pandas.read_parquet(data), tmp_path / "changed.parquet"
    table.assign(game=0).sample(frac=1, random_state=0).to_parquet(path)
    assert targets(path) == targets(without_shares)
    table.query("seat == 0").to_parquet(path)
    assert set(targets(path)) < set(targets(data))
    old = pandas.read_parquet(without_shares).query("game >= 6")
    pandas.concat([table.query("game < 6"), old]).to_parquet(path)
    assert targets(path) == targets(data)


def test_a_game_that_nobody_won_is_shared(tmp_path):
    dataset(["greedy"], path := tmp_path / "d.parquet", 1, players=3, max_rounds=1, workers=1)
    (examples,) = DataSet(str(path), [Rules(3, max_rounds=1)], None).one_pass(
        np.random.default_rng(0)
    )
    assert examples.shares == pytest.approx(1 / 3)


def test_the_order_of_the_rows_makes_no_difference(data, without_shares, tmp_path):
    table = pandas.read_parquet(without_shares)
    table.sample(frac=1, random_state=0).to_parquet(path := tmp_path / "shuffled.parquet")
    assert targets(path) == targets(data)
    (folder := tmp_path / "by-seat").mkdir()
    for seat, rows in table.groupby("seat"):
        rows.to_parquet(folder / f"{seat}.parquet")
    assert targets(folder) == targets(data)
    table.assign(game=table.game % 2).sample(frac=1, random_state=0).to_parquet(path)
    with pytest.raises(ValueError, match="several games have one number"):
        targets(path)


def test_files_in_subfolders_are_read(data, tmp_path):
    for name in ("a.parquet", "more/b.PARQUET", "spark.parquet/part-0.parquet", ".old/c.parquet"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(data, tmp_path / name)
    assert DataSet(str(tmp_path), [RULES], None).rows == 3 * pq.read_metadata(data).num_rows


def test_a_folder_of_files_with_the_released_format(data, tmp_path):
    (folder := tmp_path / "sets").mkdir()
    for path in (data, DATA / "dataset-v1.parquet"):
        shutil.copy(path, folder)
    weights = Weights.load(imitate(tmp_path / "run", folder, network="mlp:width=8"))
    assert sorted(rules.players for rules in weights.trained_on) == [2, 3]


@pytest.mark.parametrize(
    ("spoil", "flags", "cause"),
    [
        (None, "--teacher gredy", "did you mean 'greedy'"),
        (None, "--players 4", "other rules than those given"),
        (None, "--data none.parquet", "no data set at none.parquet"),
        (None, f"--data {DATA / 'tiles-v1.csv'}", "not a Parquet file"),
        (lambda t: t.drop(columns="mask"), "", "no column 'mask'"),
        (lambda t: t[:0], "--players 3", "no decisions"),
        (lambda t: t.assign(action=t.action + 200), "--players 3", "not legal"),
        (lambda t: t.assign(outcome=np.nan), "--players 3", "outcome is out of range"),
        (lambda t: t.assign(win_shares=t.win_shares * 2), "--players 3", "share from 0 to 1"),
        (lambda t: t.assign(observation=t.observation * 3), "--players 3", "observation space"),
        (lambda t: t, "--players 5", "expected observations (N, 1752)"),
    ],
)
def test_bad_data_is_explained_and_leaves_no_folder(spoil, flags, cause, data, project, capsys):
    if spoil:
        spoil(pandas.read_parquet(data)[:200]).to_parquet(data := project / "spoilt.parquet")
    assert main(["train", "--algo=imitate", f"--data={data}", "--out=run", *flags.split()]) == 1
    assert cause in capsys.readouterr().err
    assert not (project / "run").exists()
