"""The search and the values of `champion-v2` and `champion-v3`."""

import itertools
import json

import numpy as np
import pytest

from potion_agents import HandMadeValue, compare, load
from potion_agents.benchmarking.puzzles import puzzles
from potion_agents.models.value_network_v2 import features_of
from potion_env import Game, GameBatch
from support import DATA, VARIANTS, midgame, move, played, position, walk, with_other_secrets

SMALL = "champion:samples=2,width=3,plans=8,finalists=2"
OPTIONS = [*VARIANTS.values(), {"auto_place": False}, {"ectoplasm": True, "mandragora": True}]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_it_beats_greedy_in_every_variant(options):
    assert compare([f"{SMALL},replies=1", "greedy"], 4, workers=1, **options).margin().value > 10


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_it_has_a_move_at_any_decision_of_every_variant_whatever_is_hidden(options):
    game = Game(seed=3, max_rounds=8, **options)
    games = [game.copy() for _ in itertools.islice(walk(game, greedy=0.5), 0, None, 3)]
    batches = GameBatch.from_games(games), GameBatch.from_games(map(with_other_secrets, games))
    actions, others = (load(SMALL, seed=0).act_batch(batch) for batch in batches)
    assert (actions == others).all()
    assert batches[0].action_mask()[np.arange(len(games)), actions].all()
    own, other = (features_of(batch.take(batch.is_turn_start), False) for batch in batches)
    assert len(own) and (own == other).all()


def test_it_clears_a_blocker_before_it_picks_unless_told_not_to():
    game = played(position(["KKYYRBYKK"], {"brewing": ["lavamancing-7", "sands-4"]}))
    assert move("champion", game) == "help"
    assert move("champion:help=never", game) != "help"


def test_it_makes_no_plans_for_unseen_marbles():
    """All hidden marbles are yellow, and two takes would bring one into reach."""
    desk = {"brewing": [{"tile": "wisdom-4", "needs": "Y"}, "love-7"], "completed": ["wisdom-5"]}
    game, leaves = played(position(["RBKRBKRBKYYYY"], desk)), []

    def value(batch, seat):
        leaves.extend(batch)
        return HandMadeValue()(batch, seat)

    load("champion", value=value).act(game)
    assert any(leaf.desks[0].helps and leaf.desks[0].drunk for leaf in leaves)
    assert all("".join(leaf.to_dict()["tracks"]).count("Y") == 4 for leaf in leaves)


@pytest.mark.extras
def test_it_keeps_to_its_rule_for_help():
    names = [f"{SMALL},help={rule}" for rule in ("always", "never")]
    seats = compare(names, 4, workers=1).to_pandas()
    always, never = (seats[seats.entrant == name] for name in names)
    assert (always.helps == always.turns).all() and (never.helps == 0).all()


@pytest.mark.parametrize(
    "setting",
    [
        "samples=1",
        "width=1",
        "plans=2",
        "finalists=1",
        "replies=8",
        "skills=-9",
        "big_tiles=9",
        "deny=-9",
    ],
)
def test_each_setting_takes_effect(setting):
    batch = GameBatch.from_games(midgame(seed, 30 + seed) for seed in range(100))
    usual = {"samples": 8, "width": 4, "plans": 24, "replies": 0}
    name, value = setting.split("=")
    moves = [
        load("champion", seed=0, **settings).act_batch(batch)
        for settings in (usual, usual | {name: int(value)})
    ]
    assert (moves[0] != moves[1]).any()


@pytest.mark.parametrize(
    ("options", "times"), [({}, 1), ({"ectoplasm": True}, 2), ({"players": 5}, 2)]
)
def test_its_beam_is_twice_as_wide_with_an_expansion(options, times):
    game = Game(seed=3, **options)
    batch = GameBatch.from_games(game.copy() for _ in itertools.islice(walk(game, greedy=1), 80))
    moves = [
        load("champion", seed=0, samples=2, **settings).act_batch(batch).tolist()
        for settings in (
            {"width": 2, "plans": 2},
            {"width": 2 * times, "plans": 2 * times, "expansions": 1},
            {"width": 4 // times, "plans": 4 // times, "expansions": 1},
        )
    ]
    assert moves[0] == moves[1] != moves[2]


@pytest.mark.parametrize("agent", ["champion-v2", "champion-v3"])
def test_the_shipped_value_gives_the_same_outputs(agent):
    """The features are part of the weights format: this fails if one of them changes."""
    pinned, value = json.loads((DATA / f"{agent}.json").read_text()), load(agent).value
    for name, options in VARIANTS.items():
        game = Game(seed=2, **options)
        games = [game.copy() for _ in itertools.islice(walk(game, greedy=0.7), 150)]
        batch = GameBatch.from_games(games)
        chances = value.estimate(batch.take(batch.is_turn_start.nonzero()[0][::8]))[0]
        assert chances.ravel() == pytest.approx(pinned[name], abs=2e-3)


def test_it_finds_sure_wins_on_the_last_turn_that_version_2_misses():
    def wins(name):
        games = [Game.from_dict(puzzles()[number]["position"], 0) for number in (11, 19, 25, 34)]
        batch, agent = GameBatch.from_games(games, autoreset=False), load(name, seed=0)
        while not batch.is_over.all():
            batch.play(agent.act_batch(batch))
        return batch.win_shares[:, -1].tolist()

    assert wins("champion") == [1, 1, 1, 1]
    assert wins("champion-v2") == wins("champion-v2:endgame=0") == [0, 0, 0, 0]
    assert wins("champion-v2:endgame=4") == [1, 1, 1, 1]


def test_a_game_that_is_won_by_a_point_is_worth_more_than_a_likely_rout():
    """So a search does not risk a sure win for a larger margin."""
    value, won = load("champion").value, Game.from_dict(puzzles()[11]["position"], 0)
    for action in puzzles()[11]["solution"]:
        won.play(action)
    assert won.winners == [1] and won.scores[1] - won.scores[0] <= 2
    rout = puzzles()[11]["position"] | {"desks": [*puzzles()[11]["position"]["desks"]]}
    rout["desks"][0] = rout["desks"][0] | {"helps": rout["desks"][0]["helps"] + 6}
    values = value(GameBatch.from_games([won, Game.from_dict(rout, 0)], autoreset=False), 1)
    assert values[0] > values[1] > 0.8


@pytest.mark.parametrize(("name", "loses"), [("champion-v2", True), ("champion", False)])
def test_it_plays_on_rather_than_end_the_game_two_points_behind(name, loses):
    game, agent = Game.from_dict(json.loads((DATA / "narrow-loss.json").read_text())), load(name, 0)
    while game.current_player == 1 and not game.is_over:
        game.play(agent.act(game))
    assert game.is_over == loses
