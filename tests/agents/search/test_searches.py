"""The beam search and the tree search."""

import types

import numpy as np
import pytest

from potion_agents import Evaluation, HandMadeValue, Planner, compare, load
from potion_env import GameBatch
from support import midgame, move, played, position, with_other_secrets


@pytest.mark.slow
def test_mcts_gains_from_its_budget():
    assert compare(["mcts:iterations=120", "mcts:iterations=15"], 40, workers=1).margin().low > 0


def test_the_planner_clears_a_blocker_before_it_picks():
    game = played(position(["KKYYRBYKK"], {"brewing": ["lavamancing-7", "sands-4"]}))
    assert move("planner", game) == "help"
    assert move("never-help", game) != "help"


def test_the_planner_makes_no_plans_for_unseen_marbles():
    """All hidden marbles are yellow, and two takes would bring one into reach."""
    desk = {"brewing": [{"tile": "wisdom-4", "needs": "Y"}, "love-7"], "completed": ["wisdom-5"]}
    game, leaves = played(position(["RBKRBKRBKYYYY"], desk)), []

    def value(batch, seat):
        leaves.extend(batch)
        return HandMadeValue()(batch, seat)

    Planner(value=value, plans=200, width=50).act(game)
    assert any(leaf.desks[0].helps and leaf.desks[0].drunk for leaf in leaves)
    assert all("".join(leaf.to_dict()["tracks"]).count("Y") == 4 for leaf in leaves)
    assert all(leaf.current_player == 1 for leaf in leaves)


def test_a_users_value_steers_the_planner():
    game = played(position(["RRBRR", "KYK"], {"brewing": ["wisdom-4", "abyssal-4"]}))
    fewest_points = Planner(value=lambda leaves, seat: -leaves.scores[:, seat])
    assert move(fewest_points, game) == "help"
    with pytest.raises(ValueError, match="one per leaf"):
        Planner(value=lambda leaves, seat: [0.0]).act(game)


@pytest.mark.extras
def test_the_styles_show():
    names = ["always-help", "never-help", "big-tiles", "planner"]
    seats = compare([f"{name}:samples=1" for name in names], 24, players=4, workers=1).to_pandas()
    always, never, big, usual = (seats[seats.entrant == f"{name}:samples=1"] for name in names)
    assert (always.helps == always.turns).all()
    assert (never.helps == 0).all()

    def points_per_tile(rows):
        return (rows.score + 2 * rows.helps - 4 * rows.skills).sum() / rows.filter(
            like="completed"
        ).sum(axis=None)

    assert points_per_tile(big) > points_per_tile(usual)


class Through:
    """The hand-made value, behind nothing but the protocol."""

    def __init__(self, change=lambda values: values):
        self.change, self.batches = change, []

    def evaluate(self, batch):
        self.batches.append(batch.copy())
        return Evaluation(self.change(HandMadeValue().evaluate(batch).values))


SEARCHES = ["planner:samples=2", "mcts:iterations=30"]


@pytest.mark.parametrize("search", SEARCHES)
def test_an_evaluator_plays_as_the_compiled_value_does(search):
    batch = GameBatch.from_games(midgame(seed, 9 * seed, players=3) for seed in range(12))
    evaluator = Through()
    usual = load(search, seed=1).act_batch(batch)
    assert load(search, seed=1, evaluator=evaluator).act_batch(batch).tolist() == usual.tolist()
    assert all((leaves.is_turn_start | leaves.is_over).all() for leaves in evaluator.batches)
    assert max(map(len, evaluator.batches)) > 1
    assert (load(search, seed=1, evaluator=Through(np.negative)).act_batch(batch) != usual).any()


@pytest.mark.parametrize("search", SEARCHES)
def test_an_evaluator_is_shown_nothing_hidden(search):
    game, shown = midgame(2, 7), []
    for each in (game, with_other_secrets(game)):
        load(search, seed=0, evaluator=(evaluator := Through())).act(each)
        shown.append([leaves.state().tolist() for leaves in evaluator.batches])
    assert shown[0] == shown[1] != []


@pytest.mark.filterwarnings("error")
def test_the_champions_evaluator_serves_both_searches():
    champion, game = load("champion-v1", seed=0), midgame(2, 7)
    same = Planner(0, samples=12, width=32, plans=64, evaluator=champion.value)
    assert same.act(game) == champion.act(game)
    tree = load("mcts", iterations=40, exploration=0.1, evaluator=champion.value)
    assert compare([tree, "greedy"], 8, workers=1).margin().value > 0
    for name in ("champion-v1", "champion"):
        assert load(name, value=HandMadeValue()).value == HandMadeValue()


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    ("evaluator", "cause"),
    [
        (Through(lambda values: values[:, 0]), r"shape \(\d+, 2\)"),
        (Through(lambda values: values * np.nan), "NaN"),
        (types.SimpleNamespace(evaluate=lambda batch: batch.scores), "must return an Evaluation"),
        (lambda batch: batch.scores, "an object with an evaluate"),
    ],
)
def test_a_bad_evaluator_is_named(search, evaluator, cause):
    with pytest.raises(ValueError, match=cause):
        load(search, evaluator=evaluator).act(midgame(2, 7))


@pytest.mark.parametrize("search", SEARCHES)
def test_an_overridden_evaluate_is_used(search):
    class Contrary(HandMadeValue):
        def evaluate(self, batch):
            return Evaluation(-super().evaluate(batch).values)

    batch = GameBatch.from_games(midgame(seed, 9 * seed) for seed in range(6))
    moves = [
        load(search, seed=1, evaluator=each).act_batch(batch).tolist()
        for each in (Contrary(), Through(np.negative), HandMadeValue())
    ]
    assert moves[0] == moves[1] != moves[2]


def test_value_and_evaluator_exclude_each_other():
    with pytest.raises(ValueError, match="not both"):
        Planner(value=HandMadeValue(), evaluator=Through())
