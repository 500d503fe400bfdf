"""`analyse`, and the words that describe moves."""

import json

import pytest

from potion_agents import analyse
from potion_agents.analysis.story import Story
from potion_agents.cli import main
from potion_env import PHASES, Game, Record
from support import (
    DATA,
    SLOW_VARIANTS,
    VARIANTS,
    midgame,
    played,
    position,
    walk,
    with_other_secrets,
)

NEEDS_TWO_REDS = {"brewing": [{"tile": "wisdom-7", "needs": "RR"}, "love-7"]}


def last_turn(tracks, desk, lead):
    """Seat 1 is to play the game's last turn, and is behind by `lead` points."""
    helps = (20 - lead) // 2
    leader = {"completed": ["balm-7", "balm-7"], "drunk": ["balm"] * 2, "helps": helps}
    return played(position(tracks, leader, desk, current_player=1, countdown=0))


def test_a_winning_turn_comes_first():
    # Only with Little Help on the blue do the two reds collide when the black is picked.
    desk = {"brewing": [{"tile": "wisdom-7", "needs": "RRKB"}, None]}
    game = last_turn(["YRBKRK", "KYKY"], desk, 8)
    best, *others = analyse(game, top=100)
    assert (best.win_chance, best.margin, best.error, best.sequel) == (1, 1, 0, [])
    assert others[-1].win_chance == 0
    for move in best.moves:
        game.play(move)
    assert game.winners == [1] and game.scores == [8, 9]


def test_a_line_stops_where_hidden_marbles_may_join_in():
    game = played(position(["KBKBKBRYRRYKB", "BKBKBKBKBYYKR"], NEEDS_TWO_REDS, {}))
    line = next(line for line in analyse(game) if line.moves == ["a8"])
    assert line.sequel[-1].startswith("draw")
    assert line.error > 0


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_lines_are_ranked_different_legal_and_blind_in_every_phase(variant):
    game, seen = Game(seed=5, countdown=2, **VARIANTS[variant]), set()
    for step, _ in enumerate(walk(game, greedy=0.7)):
        if game.phase in seen and step % 40:
            continue
        seen.add(game.phase)
        lines, other = analyse(game, top=4), with_other_secrets(game)
        assert lines == analyse(other, top=4)
        assert 1 <= len(lines) <= 4
        figures = [(line.win_chance, line.margin) for line in lines]
        assert figures == sorted(figures, reverse=True)
        ends = set()
        for line in lines:
            for copy in (game.copy(), other.copy()):
                for move in line.moves:
                    assert copy.current_player == game.current_player
                    copy.play(move)
            ends.add(copy.key())
        assert len(ends) == len(lines)
    assert {"draft", "turn", "marks", "draw"} <= seen <= set(PHASES)


def test_taking_the_same_marble_elsewhere_is_no_other_line():
    game = played(position(["RBRB", "RBRB", "YK"], {"brewing": ["love-7", None]}, {}), "c1", "help")
    taken = [
        game.visible_tracks[game.actions[game.action_names.index(line.moves[0])].cell]
        for line in analyse(game, 10)
    ]
    assert sorted(taken) == [0, 1, 2]


def test_a_tie_break_takes_the_largest_haul():
    game = played(
        position(["KRRBRR", "YBKB", "Y"], {}, {}, current_player=1, countdown=0, stacks=[[]] * 5),
        "c1",
        "end",
    )
    assert game.phase == "tiebreak"
    best, *others = analyse(game)
    assert (best.moves, best.win_chance) == (["a4"], 1)
    assert others[-1].win_chance < 1


def test_fewer_lines_have_the_same_best_and_a_seed_changes_the_samples():
    game = midgame(moves=30)
    assert analyse(game, top=1) == analyse(game)[:1] != analyse(game, top=1, seed=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda: [Game(), 0], "top must be a whole number from 1 to 100"),
        (lambda: [Game(), 5, -1], "seed must be"),
        (lambda: [midgame(moves=9999)], "the game is over"),
        (lambda: ["position.json"], "needs a Game"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        analyse(*arguments())


def test_a_round_limit_that_the_network_does_not_know_gets_a_warning():
    with pytest.warns(UserWarning, match="stops after round 4"):
        analyse(Game(seed=0, max_rounds=4))


def test_the_command(capsys):
    position_file, record_file = str(DATA / "position-v1.json"), str(DATA / "record-v1.json")
    assert main(["analyse", position_file, "--top=2"]) == 0
    best = analyse(Game.load(position_file), 2)[0]
    assert f"1. wins {best.win_chance:.1%} " in capsys.readouterr().out

    assert main(["analyse", record_file, "--move=10", "--seed=3", "--json"]) == 0
    lines = analyse(Record.load(record_file).first(9).game, seed=3)
    assert json.loads(capsys.readouterr().out) == [vars(line) for line in lines]

    for arguments, cause in (
        ([record_file], "--move N"),
        ([position_file, "--move=1"], "a position"),
    ):
        assert main(["analyse", *arguments]) == 1
        assert cause in capsys.readouterr().err


def told(start, *moves):
    record = Record(played(start), ["Ann", "Bob"])
    for move in moves:
        record.play(move)
    turns = Story.of_record(record).turns
    return [(turn.seat, [step.text(past=True) for step in steps]) for turn, steps in turns]


def test_a_turn_in_the_games_words():
    ann = {
        "brewing": [{"tile": "wisdom-6", "needs": "KY"}, None],
        "completed": ["wisdom-4", "wisdom-4", "love-4", "balm-4"],
    }
    bob = {"brewing": [{"tile": "sands-4", "needs": "Y"}, None], "held": "YB"}
    start = position(["BRRKRB", "YYBB", "KK"], ann, bob)
    moves = "a4", "drink balm", "b1", "b2", "keep red blue yellow", "draw 1", "draw 2"
    assert told(start, *moves) == [
        (
            0,
            [
                "picked a4, took 3 red, 2 blue and 1 black",
                "drank Balm, took 2 yellow from b1 b2, finished Wisdom for 8",
                "kept 1 red, 1 blue and 1 yellow",
                "drew Love worth 5",
                "drew Sands worth 4, earned a Skill token",
            ],
        ),
        (1, ["finished Sands for 3"]),
    ]
    assert told(start, "drink love", "opponent 1") == [
        (0, ["drank Love, took 1 blue and 1 yellow from Bob"])
    ]


def test_marbles_placed_one_by_one_are_told_together():
    start = position(
        ["KK"], {"brewing": ["wisdom-5", None], "held": "RRB"}, rules={"auto_place": False}
    )
    assert told(start, "place red 1", "place blue 1", "place red 1") == [
        (0, ["put 2 red and 1 blue on Wisdom"])
    ]


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_story_of_a_game_has_every_move_and_every_point(variant):
    game = Game(seed=3, **VARIANTS[variant])
    record = Record(game)
    for action in walk(game, greedy=0.8):
        record.play(action)
    story, scores = Story.of_record(record), [0] * game.rules.players
    assert [at for step in story.steps for at in step.moves] == list(range(len(record.moves)))
    for turn, steps in story.turns:
        for phrase in ", ".join(step.text(past=True) for step in steps).split(", "):
            match phrase.split():
                case ["finished", _, "for", points]:
                    scores[turn.seat] += int(points)
                case ["earned", count, "Skill", _]:
                    scores[turn.seat] += 4 * int(count.replace("a", "1"))
                case ["asked", *_]:
                    scores[turn.seat] -= 2
    assert scores == game.scores
