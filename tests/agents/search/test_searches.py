"""The beam search and the tree search."""

import pytest

from potion_agents import HandMadeValue, Planner, compare
from support import move, played, position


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
