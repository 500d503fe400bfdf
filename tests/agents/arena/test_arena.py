"""The arena: pairing, statistics, workers, failures and data sets."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from potion_agents import EntrantError, Planner, compare, load
from potion_agents.arena import chunk, scheduling, statistics
from potion_agents.cli import main
from potion_agents.loading import PRETRAINED
from potion_env import Game, Record
from support import DATA, first_move, games_of, potion, python

FIELD = ["greedy", "random", "planner:samples=1,width=1,plans=2"]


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


@pytest.mark.slow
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
    def alike(game, greedy=load("greedy")):  # noqa: B008
        return greedy.act(game)

    results = compare({"a": "greedy", "b": alike}, 30, players=3, records=2, workers=1)
    assert ["".join(record.names) for record in results.records[:3]] == ["abb", "bab", "bba"]
    starts = [next(record.replay()).key() for record in results.records]
    assert [starts.index(key) for key in starts] == [0, 0, 0, 3, 3, 3]
    assert results.win_rate("a").value == pytest.approx(1 / 3)
    assert results.margin("a") == pytest.approx((0, 0, 0))


@pytest.mark.parametrize(
    ("entrants", "players"),
    [
        (["greedy", "greedy-v1"], 2),
        ([first_move, first_move, "greedy"], 2),
        ([first_move, "greedy", lambda game: game.legal_actions()[-1]], 6),
    ],
)
def test_no_game_is_counted_twice(entrants, players):
    results = compare(entrants, 2 * players, players=players, max_rounds=2, records=2, workers=1)
    games = {str(record.to_dict() | {"names": None}) for record in results.records}
    assert len(games) == results.games
    starts = {next(record.replay()).state().tobytes() for record in results.records}
    assert results.to_dict()["deals"] == len(starts)


def test_games_that_nobody_won_are_ties_in_the_ratings():
    results = compare(FIELD, 8, max_rounds=4, workers=1)
    summary = results.to_dict()
    assert summary["unfinished"] == 24 and "Some entrants" not in str(results)
    assert [each["value"] for each in summary["ratings"].values()] == pytest.approx([0] * 3)


def test_every_interval_allows_for_an_early_stop():
    early = compare(["greedy", "random"], until_significant=True, workers=1)
    fixed = statistics.mean_interval(early._by_deal("margin", 0, None))
    assert early.margin().low < fixed.low < fixed.high < early.margin().high
    assert sum(map(statistics.alpha_at_look, range(1, 10_000))) < statistics.ALPHA


def test_many_cores_and_little_memory(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 100_000)
    assert compare(["greedy", "random"], 2).games == 2


@pytest.mark.extras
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


@pytest.mark.slow
@pytest.mark.base_install
def test_results_are_the_same_on_any_workers():
    def play(**workers):
        field = [*FIELD, lambda game: game.legal_actions()[-1]]
        return games_of(compare(field, 40, max_rounds=30, **workers))

    alone = play(workers=1)
    assert alone == play(workers=2)
    with ThreadPoolExecutor(3) as executor:
        assert alone == play(executor=executor)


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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("arena greedy plannr", "did you mean 'planner'"),
        ("play humna greedy --terminal", "did you mean 'human'"),
        ("arena mine.py greedy", "as module:attribute"),
        ("arena nope.zip greedy --allow-pickle", "there is no file nope.zip\n"),
        ("arena greedy fractions:Fraction:x=1", "cannot take these settings"),
        ("arena greedy", "at least two"),
        ("arena greedy random --games 1000000000", "GB of memory, and the limit here is"),
        ("arena greedy random --workers 100000", "100,000 workers would need"),
        ("play greedy --terminal --port 1", "--port is for the page"),
        ("arena greedy random --games 0", "games must be"),
        ("arena greedy random --players 9", "players must be"),
        ("arena greedy random --tiles nowhere.csv", "nowhere.csv"),
        ("arena greedy random mcts --until-significant", "exactly two"),
        ("arena ppo-v2 greedy --ectoplasm --workers 1", "trained for the base game"),
    ],
)
def test_the_command_explains_bad_input(arguments, cause, capsys):
    assert main(arguments.split()) == 1
    assert cause in capsys.readouterr().err


def test_a_sweep_leaves_the_ratings_in_doubt():
    best, middle, worst = statistics.ratings(np.tile(2 * np.triu(np.ones((3, 3)), 1), (10, 1, 1)))
    assert (best.high, middle.low, middle.high, worst.low) == (np.inf, -np.inf, np.inf, -np.inf)
    assert best.value > middle.value > worst.value
    assert best.low + 100 < best.value < best.high - 100


def test_a_record_is_not_overwritten_by_its_own_animation(tmp_path, capsys):
    path = str(shutil.copy(DATA / "record-v1.json", tmp_path / "record.gif"))
    assert main(["replay", path, "--gif", path]) == 1
    assert "would overwrite the record" in capsys.readouterr().err


def test_a_subclass_that_redefines_act_is_played_by_it():
    class Lazy(Planner):
        def act(self, game):
            return first_move(game)

    games = [compare([a, "greedy"], 2, max_rounds=4, workers=1) for a in (Lazy, first_move)]
    assert games[0].margin().value == games[1].margin().value


def test_a_run_folder_named_like_a_built_in_agent(project, capsys):
    for name in ("ppo", "greedy-v1", "champion"):
        Path(name).mkdir()
        shutil.copy(PRETRAINED / "ppo-v1.safetensors", f"{name}/agent.safetensors")
    assert main(["arena", "ppo:temperature=1", "random", "--games=2"]) == 1
    assert "write ./ppo for yours, or write ppo-v3" in capsys.readouterr().err
    with pytest.raises(ValueError, match="or rename yours"):
        load("greedy-v1")
    assert hasattr(load("./greedy-v1"), "logits") and hasattr(load(Path("greedy-v1")), "logits")
    assert hasattr(load("ppo-v2"), "logits")
    Path("random").mkdir()  # of no agent
    assert compare(["random", "greedy"], 2).games == 2


@pytest.mark.parametrize("command", ["arena greedy random --stats", "replay record.json --gif"])
def test_an_output_overwrites_no_other_kind_of_file(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "record-v1.json", "record.json")
    for target in ("record.json", "."):
        assert main([*command.split(), target]) == 1
        assert "would overwrite" in capsys.readouterr().err
    assert Record.load("record.json").game.is_over


def test_a_sweep_is_reported_with_open_ends():
    results = compare(["greedy", "greedy", "random"], 20, workers=1)
    ratings = results.to_dict()["ratings"]
    assert ratings["random"]["low"] is ratings["greedy"]["high"] is None
    assert ratings["random"]["high"] < 0 < ratings["greedy"]["low"]
    assert "(at most -" in str(results) and "always finished ahead" in str(results)
    close = compare(["greedy"] * 3, 20, workers=1)
    assert None not in close.to_dict()["ratings"]["greedy"].values()
    assert "always finished ahead" not in str(close)


def test_no_two_entrants_share_a_name():
    for entrants in ({1: "greedy", "1": "random"}, ["greedy", "greedy", Path("greedy #2")]):
        with pytest.raises(ValueError, match="two entrants are called"):
            compare(entrants, 2, workers=1)


def test_threads_leave_the_libraries_thread_counts_as_they_were():
    """The chunk that begins first also ends first."""
    both_playing, first_ended, own = (
        threading.Barrier(2, timeout=60),
        threading.Event(),
        threading.local(),
    )

    class InOrder(ThreadPoolExecutor):
        def submit(self, task, *args):
            deals = args[-1]

            def run():
                own.is_second, own.waited = deals.start > 0, False
                while own.is_second and not both_playing.n_waiting:
                    time.sleep(0.01)
                try:
                    return task(*args)
                finally:
                    first_ended.set()

            return super().submit(run)

    def waiting(game):
        if not own.waited:
            own.waited = True
            both_playing.wait()
            assert not own.is_second or first_ended.wait(60)
        return first_move(game)

    before = threadpool_info()
    with InOrder(2) as executor:
        compare([waiting, "greedy"], 64, max_rounds=1, executor=executor)
    assert all(library in threadpool_info() for library in before)


def test_a_match_keeps_numpy_to_one_thread():
    code = (
        "import potion_agents, threadpoolctl\n"
        "def look(game):\n"
        "    print(*{lib['num_threads'] for lib in threadpoolctl.threadpool_info()\n"
        "            if 'numpy' in lib['filepath']}); raise KeyboardInterrupt\n"
        "potion_agents.compare([look, 'greedy'], 2, workers=1)"
    )
    assert python("-c", code, check=False, OPENBLAS_NUM_THREADS=2).stdout == "1\n"


def test_a_deal_with_many_seatings_is_played_in_parts(monkeypatch):
    def play():
        return games_of(compare(["greedy", first_move] * 3, 1, players=3, max_rounds=2, workers=1))

    whole = play()
    monkeypatch.setattr(chunk, "_MAX_SEATINGS", 7)
    parts = play()
    for count in ("moves", "replies"):
        assert np.sum(parts.pop(count), axis=0).tolist() == whole.pop(count)[0]
    assert parts == whole


def test_a_slow_agent_is_named_while_the_match_goes_on(monkeypatch, capsys):
    def slow(game):
        while "'slow' has been busy" not in "".join(printed):
            time.sleep(0.05)
            printed.append(capsys.readouterr().err)
            assert len(printed) < 200
        return first_move(game)

    printed = []
    monkeypatch.setattr(scheduling, "_SLOW_CALL", 0.2)
    assert compare([slow, "greedy"], 2, max_rounds=1, workers=1).games == 2


def test_names_that_the_terminal_cannot_encode(project):
    (project / "бот.py").write_text("def act(game):\n    return game.legal_actions()[0]\n")
    flags = "--games=2", "--max-rounds=1", "--workers=1"
    done = potion("arena", "бот:act", "greedy", *flags, cwd=project, PYTHONIOENCODING="cp1252")
    assert "\\u0431\\u043e\\u0442:act" in done.stdout
