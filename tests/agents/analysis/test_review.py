"""`review`: losses, grades, luck, and its files and tables."""

import functools
import json

import numpy as np
import pytest

from potion_agents import analyse, compare, load, review
from potion_agents.analysis.judging import grade_of
from potion_agents.cli import main
from potion_env import Game, Record
from support import DATA, SLOW_VARIANTS, VARIANTS, midgame, played, position, through_json, walk


def recorded(game, *moves, names=None):
    record = Record(game, names)
    for move in moves:
        record.play(move)
    return record


def by_agents(*names, seed=1, moves=9999, **rules):
    record = Record(Game(seed=seed, **rules), names)
    agents = [load(name, seed=0) for name in names]
    while not (game := record.game).is_over and len(record.moves) < moves:
        record.play(agents[game.current_player].act(game))
    return record


@functools.cache
def short_game():
    record = by_agents("greedy", "planner", moves=30)
    return record, review(record)


def table(tracks, countdown=1):
    """Two reds finish Ann's Wisdom, for 11."""
    ann = {"brewing": [{"tile": "wisdom-7", "needs": "RR"}, "love-7"]}
    bob = {"brewing": ["balm-7", "sands-7"], "completed": ["prismatic-7"]}
    stacks = [["love-5", "love-6"], ["sands-5"] * 2, ["magnetism-6"] * 2, ["balm-5"], ["balm-6"]]
    return played(position(tracks, ann, bob, stacks=stacks, countdown=countdown))


def test_a_planted_blunder_is_found_and_put_right():
    game = table(["KRBRKY", "YBKYBK", "BYKBYK"])
    (turn,) = review(recorded(game, "b1", "end")).turns
    assert (turn.grade, turn.seat, turn.round, turn.played) == ("blunder", 0, 1, ["b1", "end"])
    assert turn.areas["picks"] > turn.points_lost / 2
    for move in turn.best:
        game.play(move)
    assert game.desks[0].completed[0].name == "wisdom-7" and game.current_player == 1


def test_ending_too_soon_is_a_fault_in_what_was_left_undone():
    game = table(["RYBK", "RKYB"], countdown=0)  # so the tile cannot wait for another turn
    (turn,) = review(recorded(game, "a1", "place red 1", "end")).turns
    assert max(turn.areas, key=turn.areas.get) == "help"
    assert "help" in turn.best


def test_a_gamble_is_judged_the_same_whether_or_not_it_comes_off():
    # Once the yellows have exploded, the red in a6 meets the marble that was hidden in a10.
    rest = ["KBKBKBKBKYRY", "BYKBYKBYKKYB"]
    won, lost = (
        review(recorded(table([f"BKYBKRYKY{hidden}", *rest]), "a8")).turns[0]
        for hidden in ("RB", "BR")
    )
    assert vars(won) | {"luck": None} == vars(lost) | {"luck": None}
    assert won.luck[0] > 0.05 and won.luck[0] > lost.luck[0]
    assert won.luck[0] == pytest.approx(-won.luck[1])


@pytest.mark.slow
def test_luck_is_zero_on_average_and_where_nothing_comes_into_view():
    game = next(g for g in (midgame(3, n) for n in range(40, 99)) if g.action_mask()[:41].all())
    lucks = []
    for seed in range(60):
        (turn,) = review(recorded(game.determinize(seed), "c4"), seed=seed).turns
        lucks.append(turn.luck[0])
    assert abs(np.mean(lucks)) < 3 * np.std(lucks) / np.sqrt(len(lucks))
    assert review(recorded(game, "help")).turns[0].luck == [0, 0]


def test_following_the_analysis_loses_nothing():
    record = Record(Game(seed=4, players=3, ectoplasm=True))
    for _ in range(35):
        record.play(analyse(record.game, top=1)[0].moves[0])
    turns = review(record).turns
    assert {(turn.grade, turn.chance_lost, turn.points_lost) for turn in turns} == {("good", 0, 0)}
    assert all(turn.best == turn.played for turn in turns)


def test_a_poor_second_starter_is_counted_once():
    game = Game(seed=9)
    game.play("draft 1")
    best, *_, worst = analyse(game)
    (turn,) = review(recorded(game, *worst.moves)).turns
    assert turn.round == 0
    assert turn.chance_lost == pytest.approx(best.win_chance - worst.win_chance, abs=0.015)
    assert turn.chance_lost > 0.03


@pytest.mark.parametrize(
    ("chance", "points", "grade"),
    [(0.049, 2.4, "good"), (0.05, 0, "inaccuracy"), (0.05, 5, "mistake"), (0, 8, "blunder")],
)
def test_the_worse_loss_decides_the_grade(chance, points, grade):
    assert grade_of(chance, points) == grade


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_every_variant_from_mid_turn_and_with_marbles_placed_by_hand(variant):
    game = midgame(moves=71, auto_place=False, **VARIANTS[variant])
    record = Record(game)
    for _, action in zip(range(14), walk(game, greedy=0.5), strict=False):
        record.play(action)
    turns = review(record).turns
    assert [move for turn in turns for move in turn.played] == [m.name for m in record.moves]
    assert any(turn.points_lost for turn in turns)
    for turn in turns:
        assert sum(turn.chances) == pytest.approx(1, abs=0.01)
        assert sum(turn.areas.values()) == pytest.approx(turn.points_lost)
        recorded(record.first(turn.first_move).game, *turn.best[: len(turn.played)])


def test_a_tie_break_and_a_record_with_no_moves():
    game = played(
        position(["KRRBRR", "YBKB", "Y"], current_player=1, countdown=0, stacks=[[]] * 5),
        "c1",
        "end",
    )
    first, second = review(recorded(game, "b1", "a4")).turns
    assert (first.grade, first.best, first.chance_lost) == ("blunder", ["a4"], 1)
    assert (second.grade, second.chances) == ("good", [0, 1])
    assert "No turn is marked" in str(review(Record(Game(seed=0))))


def last_turns(name, first):
    """The review of a record from that move on, and each seat's chance after each turn."""
    whole = Record.load(DATA / f"{name}.json")
    record = recorded(whole.first(first).game, *whole.moves[first:])
    turns = review(record).turns
    won = [float(seat in record.game.winners) for seat in range(len(record.names))]
    return turns, [*(turn.chances for turn in turns[1:]), won]


@pytest.mark.parametrize(
    ("name", "first"),
    [("false-blunder", 263), ("loss-above-chance", 100), ("tie-break-gamble", 60)],
)
def test_losses_and_luck_add_up_to_the_chart(name, first):
    turns, charted = last_turns(name, first)
    assert any(turn.grade != "good" for turn in turns)
    for turn, after in zip(turns, charted, strict=True):
        left = turn.chances[turn.seat] - turn.chance_lost + turn.luck[turn.seat]
        assert left == pytest.approx(after[turn.seat], abs=0.002)
        assert min(turn.chances) >= 0
        assert sum(turn.chances) == pytest.approx(1, abs=0.01)


def test_a_move_is_not_blamed_if_a_later_search_with_the_same_knowledge_rates_it_higher():
    whole = Record.load(DATA / "false-blunder.json")
    game, moves = whole.first(264).game, [move.name for move in whole.moves[264:268]]
    (turn,) = review(recorded(game, *moves)).turns  # three marks, and only then is anything seen
    assert turn.grade == "good"
    assert turn.chances[2] > analyse(game)[0].win_chance + 0.05


def test_a_gamble_is_called_one_with_its_chance():
    (turn,), _ = last_turns("tie-break-gamble", 89)
    game = Record.load(DATA / "tie-break-gamble.json").first(89).game
    hauls = []
    for seed in range(400):
        (world := game.determinize(seed)).play(turn.best[0])
        hauls.append(sum(world.desks[1].held) - sum(game.desks[1].held))
    more = np.mean(np.array(hauls) > game.preview(turn.best[0]).sum())
    assert turn.gamble == analyse(game)[0].gamble == pytest.approx(more, abs=0.08)
    assert f"join in {turn.gamble:.0%} of the time" in str(review(recorded(game, *turn.played)))
    assert analyse(table(["KRBRKY"]))[0].gamble == 0


def test_the_summary_adds_up_the_turns():
    _, made = short_game()
    for seat, row in enumerate(made.summary):
        own = [turn for turn in made.turns if turn.seat == seat]
        assert row["turns"] == len(own) == sum(row["grades"].values())
        assert row["points_lost"] == pytest.approx(sum(turn.points_lost for turn in own))
        assert row["luck"] == pytest.approx(sum(turn.luck[seat] for turn in made.turns))
    assert made.summary[0]["points_lost"] > made.summary[1]["points_lost"]


@pytest.mark.extras
def test_the_data_frame():
    _, made = short_game()
    frame = made.to_pandas()
    assert frame.played.tolist() == [", ".join(turn.played) for turn in made.turns]
    assert frame.groupby("seat").picks.sum()[0] == pytest.approx(made.summary[0]["areas"]["picks"])


def test_the_command_prints_the_same_as_text_and_as_json(tmp_path, capsys):
    record, made = short_game()
    record.save(path := tmp_path / "game.json")
    assert main(["review", str(path), "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == through_json(made.to_dict() | {"records": [str(path)]})
    assert "moves" in printed.err  # the progress bar
    marked = [turn for turn in made.turns if turn.grade != "good"]
    assert str(made).count("better:") == len(marked) > 0


def test_names_stay_text():
    record = recorded(table(["KRBRKY"]), "a6", "end", names=["\x1b[2J\nAnn", "Bob"])
    assert "\x1b" not in str(review([record, record], workers=1)) + str(review(record))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the game stops")
def test_an_arenas_folder_on_any_number_of_workers(tmp_path):
    compare(["greedy", "random"], 4, max_rounds=2, records=2, out=tmp_path, workers=1)
    made = review(tmp_path, workers=2)
    assert made.to_dict() == review([tmp_path / "records"], workers=1).to_dict()
    assert [(each["name"], each["games"]) for each in made.players] == [
        ("greedy", 4),
        ("random", 4),
    ]
    for player in made.players:
        per_turn = player["points_lost_per_turn"]
        assert per_turn["low"] < per_turn["value"] < per_turn["high"]
        assert sum(player["areas_per_turn"].values()) == pytest.approx(per_turn["value"])
    assert "Points lost a turn" in str(made)


def test_refusals_name_the_file(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.json").write_text('{"moves": []}')
    for given, cause in (
        (tmp_path, r"bad.json: the record: the key 'start' is missing"),
        (tmp_path / "empty", "empty has no records"),
        (DATA / "position-v1.json", "is a position"),
        (DATA / "arena-v1", "kept no records"),
        ([], "no record"),
        (Game(), "needs records or their paths"),
    ):
        with pytest.raises((ValueError, TypeError), match=cause):
            review(given)


@pytest.mark.slow
def test_better_agents_lose_less_and_the_champion_is_seldom_marked():
    pairs = ("random", "greedy"), ("planner", "champion"), ("champion", "planner")
    players = review([by_agents(*pair, seed=n) for n, pair in enumerate(pairs)], workers=1).players
    losses = [player["points_lost_per_turn"]["value"] for player in players]
    assert losses == sorted(losses, reverse=True)
    assert players[-1]["grades"]["good"] >= 0.8 * players[-1]["turns"]


def test_a_game_counts_once_and_a_deal_is_the_unit_of_the_intervals():
    first, other = (recorded(Game(seed=0), move) for move in ("draft 1", "draft 2"))
    [player] = review([first, other, first.first(1)], workers=1).players
    assert (player["games"], player["points_lost_per_turn"]["high"]) == (2, None)
