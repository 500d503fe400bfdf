"""Matches from chosen positions, and the difference between two matches."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from potion_agents import compare
from potion_agents.arena import statistics
from potion_agents.cli import main
from potion_env import Game, Rules
from support import DATA, first_move, games_of, midgame, with_other_secrets

PAIR = ["greedy", "random"]


def behind(seed, helps, seat=0, **rules):
    position = Game(seed=seed, countdown=1, **rules).to_dict()
    position["desks"][seat]["helps"] = helps
    return position


def play(starts, games=8, entrants=PAIR, **settings):
    return compare(entrants, games, starts=starts, **{"workers": 1} | settings)


def first_games(results):
    return [next(record.replay()) for record in results.records]


def test_each_deal_is_a_start_dealt_afresh_and_played_in_both_seats():
    starts = [midgame(seed, 20) for seed in range(3)]
    results = play(starts, 7, records=6)
    games = first_games(results)
    assert results.games == 12
    assert [game.key() for game in games] == [starts[n // 2 % 3].key() for n in range(12)]
    assert [record.names for record in results.records] == [PAIR, PAIR[::-1]] * 6
    hidden = [game.state().tobytes() for game in games]
    assert hidden[::2] == hidden[1::2]
    guesses = [start.determinize(seed) for start in starts for seed in range(6)]
    assert len({*hidden, *(game.state().tobytes() for game in starts + guesses)}) == 6 + 3 + 18
    assert games_of(play([with_other_secrets(start) for start in starts], 7)) == games_of(
        play(starts, 7)
    )


def test_the_start_is_the_unit_of_the_intervals():
    starts = [behind(n, 99, seat=n % 2) for n in range(4)]
    results = play(starts, 200, ["greedy", "greedy"])
    assert results.seat_win_rate(0) == statistics.rate_interval(np.array([0, 1, 0, 1.0]))
    assert results.seat_win_rate(0, start=1) == statistics.rate_interval(np.ones(25))
    each = results.to_dict()["by_start"]
    assert [start["seats"][0]["value"] for start in each] == [0, 1, 0, 1]
    assert each[2]["margins"]["greedy"] == results.margin(start=2)._asdict()
    assert "of 4 starts" in str(results) and "start 3" in str(results)
    alone = play(starts[1:2], 50, ["greedy", "greedy"])
    assert alone.seat_win_rate(0) == results.seat_win_rate(0, start=1)


def test_ratings_have_the_same_unit():
    results = play([behind(n, 0) for n in range(2)], 80, [*PAIR, first_move], max_rounds=20)
    ahead = results.to_dict()["pairwise"]["greedy"]["random"]
    assert ahead["value"] > 0.8 and ahead["low"] < 0.3


def test_two_lists_are_compared_pair_by_pair():
    level, handicap = (play([behind(n, helps) for n in range(30)], 60) for helps in (0, 3))
    change = handicap.minus(level)
    # Neither agent looks at the scores, so all that differs is the handicap.
    assert change.mean("score", seat=0).value == pytest.approx(-6, abs=0.5)
    assert change.mean("helps", seat=0, entrant="greedy") == (3, 3, 3)
    assert change.mean("helps", seat=1, start=4).value == 0
    assert change.margin().value == pytest.approx(handicap.margin().value - level.margin().value)
    assert level.mean("score", seat=0).high - level.mean("score", seat=0).low > 2
    assert change.win_rate().low < 0 < change.win_rate().high
    assert "pairs of 30 starts" in str(change)
    assert change.to_dict()["means"]["helps"]["value"] == 1.5


def test_the_interval_of_a_difference_covers_the_truth():
    rng = np.random.default_rng(0)
    for pairs, chances in ((10, [0, 0.9, 0.1]), (30, [0.2, 0.5, 0.3]), (300, [0.05, 0.9, 0.05])):
        samples = rng.choice([-1.0, 0, 1], (600, pairs), p=chances)
        _, low, high = np.array([statistics.rate_difference_interval(x) for x in samples]).T
        truth = chances[2] - chances[0]
        assert ((low <= truth) & (truth <= high)).mean() > 0.93


def test_matches_that_cannot_be_paired():
    starts = [behind(n, 0) for n in range(2)]
    for other, cause in (
        (play(starts[:1]), "2 and 1 starts"),
        (play(starts, 12), "4 and 6 deals"),
        (play(None, players=3, max_rounds=1), "2 and 3 players"),
        (play(starts[:1], until_significant=True), "until_significant"),
    ):
        with pytest.raises(ValueError, match=cause):
            play(starts).minus(other)


def test_the_rules_are_those_of_the_starts():
    starts = [behind(0, 0, players=3, help_cost=1, kinds="beginner"), Game(players=3, help_cost=1)]
    rules = play(starts, max_rounds=2).to_dict()["rules"]
    assert rules == Rules(players=3, help_cost=1, max_rounds=2).to_dict()
    del starts[0]["rules"]
    assert play(starts[:1], help_cost=5).to_dict()["rules"] == Rules(3, help_cost=5).to_dict()


@pytest.mark.parametrize(
    ("starts", "settings", "cause"),
    [
        ([], {}, "one or more positions"),
        (Game(), {}, "one or more positions"),
        ([Game(), 3], {}, r"starts\[1\] cannot start a game"),
        ([{"tracks": []}], {}, r"starts\[0\].*is missing"),
        ([Game(), Game(players=3)], {}, r"starts\[1\].*players 3 and 2"),
        ([Game()], {"skills": "achievements"}, "skills 'sets' and 'achievements'"),
        ([Game()], {"rules": Rules(help_cost=3)}, "help_cost 2 and 3"),
        ([Game()], {"help_cost": 100}, "help_cost must be"),
        (lambda rng: Game(), {"until_significant": True}, "at most one start"),
        ([Game(players=3)], {"rules": Rules()}, "players 3 and 2"),
        ([Game(), Game()], {"until_significant": True}, "at most one start"),
    ],
)
def test_bad_starts_leave_no_folder(starts, settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        play(starts, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_house_rules_score_the_starts_anew_and_change_nothing_else():
    rules = {"ectoplasm": True, "professors": "explosiwa", "skills": "achievements"}
    starts = [behind(0, 2, **rules), Game.from_dict(behind(1, 2, **rules))]
    printed, dear = (
        play(starts, 4, ["greedy", "greedy"], help_cost=cost, professors="explosiwa")
        for cost in (2, 30)
    )
    assert dear.to_dict()["rules"] == Rules(help_cost=30, **rules).to_dict()
    assert dear.minus(printed).mean("score", seat=0) == (-56, -56, -56)


def test_a_function_is_called_once_for_each_deal_and_may_reuse_its_position():
    position, helps = behind(0, 0), iter(range(4))

    def make(rng):
        position["desks"][0]["helps"] = next(helps)
        return position

    results = play(make, 8, ["greedy", "greedy"])
    assert [results.mean("helps", seat=0, start=n).value for n in range(4)] == [0, 1, 2, 3]


def test_a_difference_pairs_entrants_by_name_and_tells_of_unfinished_games():
    results = play(None)
    assert results.minus(play(None, entrants=PAIR[::-1])).win_rate("greedy").value == 0
    printed = str(results.minus(play(None, entrants=[first_move, "random"], max_rounds=1)))
    assert "greedy less first_move" in printed and "0, and 8 in the baseline" in printed


def test_a_worker_is_sent_only_the_starts_that_it_plays():
    sizes = []

    class Weighing(ThreadPoolExecutor):
        def submit(self, task, *args):
            sizes.append(len(pickle.dumps(args[-2])))
            return super().submit(task, *args)

    starts = [Game(seed=n, max_rounds=1) for n in range(200)]
    with Weighing(1) as executor:
        there = play(starts, workers=None, executor=executor)
    assert max(sizes) < len(pickle.dumps(starts)) / 4
    assert games_of(there) == games_of(play(starts))
    assert "start 0" not in str(there) and len(there.to_dict()["by_start"]) == 200


def test_a_folder_resumes_only_with_the_same_starts(tmp_path):
    saved = shutil.copytree(DATA / "arena-v2", tmp_path / "run")
    start, other = Game.load(DATA / "position-v2.json"), midgame(help_cost=3, skill_points=5)
    assert play([with_other_secrets(start)], out=saved).reused == 8
    with pytest.raises(FileExistsError, match="other starts"):
        play([other], out=saved)
    old = shutil.copytree(DATA / "arena-v1", tmp_path / "old")
    with pytest.raises(FileExistsError, match="other rules"):
        play(None, out=old, help_cost=3)


def test_the_flag_takes_a_file_a_list_or_a_function(project, capsys):
    (project / "a.json").write_text(json.dumps([behind(0, 0), behind(1, 0)]))
    (project / "mine.py").write_text(
        "import json, potion_env\n"
        "texts = [json.dumps(potion_env.Game(seed=n).to_dict()) for n in range(3)]\n"
        "def make(rng, players=2):\n"
        "    return potion_env.Game(seed=int(rng.integers(999)), players=players)\n"
    )
    flags = ["arena", *PAIR, "--games=12", "--workers=1", "--max-rounds=2", "--json"]
    for starts, count in (("a.json", 2), ("mine:texts", 3), ("mine:make:players=3", 4)):
        assert main([*flags, "--starts", starts]) == 0
        assert json.loads(capsys.readouterr().out)["starts"] == count


def test_the_time_of_a_turn_leaves_out_those_before_the_start():
    position = midgame(max_rounds=100).to_dict()
    position["resume"]["round"] = 100
    entrant = play([position]).to_dict()["entrants"][1]
    assert entrant["ms_per_turn"] > entrant["ms_per_move"] / 4
