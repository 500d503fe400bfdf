"""The arena: pairing, statistics, workers, failures and data sets."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from potion_agents import EntrantError, Planner, compare, dataset, load
from potion_agents.arena import statistics
from potion_agents.cli import main
from potion_agents.loading import PRETRAINED
from potion_env import Game, Record
from support import DATA, python

FIELD = ["greedy", "random", "planner:samples=1,width=1,plans=2"]


def first_move(game):
    return game.legal_actions()[0]


def simulated_deals(rng, deals, rate, luck):
    """Two games on each deal; luck favours one seat, so it cancels within the pair."""
    tilt = luck * rng.uniform(-1, 1, (deals, 1)) * [1, -1]
    return (rng.random((deals, 2)) < rate + tilt).mean(axis=1)


@pytest.mark.parametrize(
    ("deals", "rate", "luck"),
    [(30, 0.5, 0), (100, 0.5, 0.5), (500, 0.7, 0.3), (100, 0.95, 0.05), (500, 0.99, 0)],
)
def test_win_rate_intervals_cover_95_percent(deals, rate, luck):
    rng = np.random.default_rng(0)
    intervals = [
        statistics.rate_interval(simulated_deals(rng, deals, rate, luck)) for _ in range(2000)
    ]
    assert (
        0.935
        < np.mean([low <= rate <= high for _, low, high in intervals])
        < (0.97 if rate < 0.9 else 0.99)
    )


def test_margin_intervals_cover_95_percent():
    samples = np.random.default_rng(0).normal(3, 15, (2000, 20))
    assert (
        0.935
        < np.mean([low <= 3 <= high for _, low, high in map(statistics.mean_interval, samples)])
        < 0.965
    )


def test_rating_intervals_cover_95_percent(monkeypatch):
    monkeypatch.setattr(statistics, "_RESAMPLES", 100)
    rng, elo, covered = np.random.default_rng(0), np.array([-100, 0, 100]), []
    chances = 1 / (1 + 10 ** ((elo - elo[:, None]) / 400))
    for _ in range(60):
        won = np.triu(rng.binomial(2, chances, (60, 3, 3)), 1)
        wins = won + np.tril(2 - won.transpose(0, 2, 1), -1)
        covered += [
            low <= true <= high
            for true, (_, low, high) in zip(elo, statistics.ratings(wins), strict=True)
        ]
    assert 0.87 < np.mean(covered) < 0.99


@pytest.mark.parametrize(
    ("rate", "wrong"), [(0.5, {"first", "second"}), (0.58, {"second", "even", None})]
)
def test_the_sequential_test_keeps_its_error_rates(rate, wrong):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(100):
        deals = simulated_deals(rng, 1200, rate, 0.2)
        looks = (statistics.verdict(deals[:n]) for n in range(16, 1201, 32))
        verdicts.append(next(filter(None, looks), None))
    assert np.mean([verdict in wrong for verdict in verdicts]) <= 0.05


def test_until_significant_stops_early():
    results = compare(["random", "greedy"], until_significant=True, workers=1)
    assert results.games <= 64
    assert results.to_dict()["sequential"] == {"settled": True, "better": "greedy"}
    even = compare(["greedy", "greedy"], until_significant=True, workers=1)
    assert even.to_dict()["sequential"] == {"settled": True, "better": None}


def test_every_deal_is_played_in_every_rotation():
    results = compare({"a": "greedy", "b": "greedy"}, 30, players=3, records=2, workers=1)
    assert [record.names for record in results.records[:3]] == [
        list("abb"),
        list("bab"),
        list("bba"),
    ]
    starts = [next(record.replay()).key() for record in results.records]
    assert [starts.index(key) for key in starts] == [0, 0, 0, 3, 3, 3]
    assert results.win_rate("a").value == pytest.approx(1 / 3)
    assert results.margin("a") == pytest.approx((0, 0, 0))


def test_statistics_agree_with_the_records():
    results = compare(["greedy", "random"], 4, records=2, workers=1)
    seats = results.to_pandas().set_index(["game", "seat"])
    for number, record in enumerate(results.records):
        for seat, desk in enumerate(record.game.desks):
            row = seats.loc[number, seat]
            assert (row.entrant, row.score, row.helps) == (
                record.names[seat],
                desk.score,
                desk.helps,
            )
            assert row.filter(like="chain").sum() == row.turns == record.game.round
            assert row.completed_love == sum(tile.kind == "love" for tile in desk.completed)


def test_a_field_gets_ratings_and_a_pairwise_table():
    results = compare(FIELD, 20, workers=1)
    summary = results.to_dict()
    assert sorted(FIELD, key=lambda name: summary["ratings"][name]["value"]) == [
        "random",
        "greedy",
        FIELD[2],
    ]
    assert summary["pairwise"]["greedy"]["random"]["value"] == 1
    assert "Elo rating" in str(results)


def test_results_are_the_same_on_any_workers():
    def play(**workers):
        return compare(
            [*FIELD, lambda game: game.legal_actions()[-1]], 40, max_rounds=30, **workers
        ).to_pandas()

    alone = play(workers=1)
    assert alone.equals(play(workers=2))
    with ThreadPoolExecutor(3) as executor:
        assert alone.equals(play(executor=executor))
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        assert alone.equals(play(scheduler=cluster.scheduler_address))


def test_agents_cannot_peek_or_meddle():
    seen = []

    def spy(game):
        seen.append(game.to_dict())
        action = first_move(game)
        game.play(action)
        return action

    record = compare([spy, "greedy"], 2, records=1, max_rounds=2, workers=1).records[0]
    real = next(record.replay()).to_dict()
    assert [track[:9] for track in seen[0]["tracks"]] == [track[:9] for track in real["tracks"]]
    assert seen[0]["tracks"] != real["tracks"]
    assert seen[0]["stacks"] != real["stacks"]


def test_a_run_that_loses_a_worker_resumes(tmp_path):
    fuse = tmp_path / "fuse"

    def fragile(game):
        if fuse.exists() and list((tmp_path / "run").glob("chunks/*.npz")):
            os._exit(1)
        return first_move(game)

    def play(**settings):
        return compare([fragile, "greedy"], 400, max_rounds=3, **settings)

    fuse.touch()
    with pytest.raises(RuntimeError, match="worker was lost"):
        play(out=tmp_path / "run", workers=2)
    fuse.unlink()
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "run").glob("chunks/*.npz")}
    assert 0 < len(kept) < 8
    assert play(out=tmp_path / "run", workers=1).to_pandas().equals(play(workers=1).to_pandas())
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
    released = json.loads((DATA / "arena-v1" / "results.json").read_text())
    assert results == released | {"version": results["version"]}  # times included


class Faulty:
    def __init__(self, fault):
        self.fault = fault

    def act(self, game):
        return self.fault() if game.round == 3 else first_move(game)


class FaultyBatch(Faulty):
    def act_batch(self, batch, active):
        return [self.act(game) if moves else 0 for game, moves in zip(batch, active, strict=True)]


@pytest.mark.parametrize("kind", [Faulty, FaultyBatch])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: 111, "'draft 1' .action 111. is not legal"),
        (lambda: None, "integer"),
    ],
)
def test_a_failing_entrant_is_named_with_its_record(kind, fault, cause, tmp_path):
    with pytest.raises(EntrantError, match=f"(?s)entrant 'mine'.*{cause}.*failure.json") as caught:
        compare({"greedy": "greedy", "mine": kind(fault)}, 6, workers=1, out=tmp_path / "run")
    record = Record.load(caught.value.path)
    assert (record.game.round, record.names[record.game.current_player]) == (3, "mine")
    assert Game.from_dict(record.notes["shown"]).key() == record.game.key()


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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("arena greedy plannr", "did you mean 'planner'"),
        ("play humna greedy", "did you mean 'human'"),
        ("arena mine.py greedy", "as module:attribute"),
        ("arena nope.zip greedy --allow-pickle", "there is no file nope.zip\n"),
        ("arena greedy fractions:Fraction:x=1", "cannot take these settings"),
        ("arena greedy", "at least two"),
        ("arena greedy random --games 0", "games must be"),
        ("arena greedy random --players 9", "players must be"),
        ("arena greedy random --tiles nowhere.csv", "nowhere.csv"),
        ("arena greedy random mcts --until-significant", "exactly two"),
        ("arena ppo greedy --ectoplasm --workers 1", "trained for the base game"),
    ],
)
def test_the_command_explains_bad_input(arguments, cause, capsys):
    assert main(arguments.split()) == 1
    assert cause in capsys.readouterr().err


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


def test_a_sweep_leaves_the_ratings_in_doubt():
    best, middle, worst = statistics.ratings(np.tile(2 * np.triu(np.ones((3, 3)), 1), (10, 1, 1)))
    assert best.value > middle.value > worst.value
    assert best.low + 100 < best.value < best.high - 100


def test_a_folder_is_resumed_only_by_the_same_agents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.py").write_text(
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


def test_a_record_is_not_overwritten_by_its_own_animation(tmp_path, capsys):
    path = str(shutil.copy(DATA / "record-v1.json", tmp_path / "record.gif"))
    assert main(["replay", path, "--gif", path]) == 1
    assert "would overwrite the record" in capsys.readouterr().err


def test_a_failed_start_does_not_block_its_folder(tmp_path):
    with pytest.raises(ValueError, match="workers"):
        compare(["random", "greedy"], 2, workers=0, out=tmp_path)
    with pytest.raises(EntrantError):
        compare([lambda game: 0, "greedy"], 2, workers=1, out=tmp_path)
    assert compare(["random", "greedy"], 4, workers=1, out=tmp_path).games == 4


def test_a_subclass_that_redefines_act_is_played_by_it():
    class Lazy(Planner):
        def act(self, game):
            return first_move(game)

    games = [compare([a, "greedy"], 2, max_rounds=4, workers=1) for a in (Lazy, first_move)]
    assert games[0].margin().value == games[1].margin().value


def test_a_run_folder_named_like_a_built_in_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("greedy").mkdir()
    shutil.copy(PRETRAINED / "ppo-v1.safetensors", "greedy/agent.safetensors")
    with pytest.warns(UserWarning, match="write ./greedy"):
        assert not hasattr(load("greedy"), "logits")
    assert hasattr(load("./greedy"), "logits")
    assert hasattr(load(Path("greedy")), "logits")


@pytest.mark.parametrize("command", ["arena greedy random --stats", "replay record.json --gif"])
def test_an_output_overwrites_no_other_kind_of_file(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "record-v1.json", "record.json")
    for target in ("record.json", "."):
        assert main([*command.split(), target]) == 1
        assert "would overwrite" in capsys.readouterr().err
    assert Record.load("record.json").game.is_over
