"""`help_cost` and `skill_points`, wherever points are counted, shown or stored."""

import dataclasses
import json

import numpy as np
import pytest

import potion_env
from potion_agents import HandMadeValue, compare, load
from potion_agents.cli import main
from potion_env import Game, GameBatch, Record, Rules
from support import DATA, midgame, played, position, through_json, walk

HOUSE = {"help_cost": 3, "skill_points": 5}


@pytest.mark.parametrize("name", HOUSE)
@pytest.mark.parametrize("value", [-1, 100, 2.5, None, True])
def test_values_that_are_refused(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        Rules(**{name: value})


def test_replacing_them_keeps_mandragora_automatic():
    large = dataclasses.replace(Rules(players=5), help_cost=3)
    assert dataclasses.replace(large, players=2) == Rules(help_cost=3)
    assert dataclasses.replace(large, players=2, mandragora=True).mandragora


def test_a_position_is_scored_by_them():
    written = position(["RB"], {"helps": 2, "skills": 1}, rules=HOUSE)
    assert played(written).scores == [5 - 6, 0]
    assert played(written, "help").scores == [5 - 9, 0]


def test_they_are_stored_with_a_game():
    record = Record(game := Game(seed=0, countdown=1, **HOUSE))
    for action in walk(game, greedy=0.7):
        record.play(action)
    again = Record.from_dict(through_json(record.to_dict())).game
    assert (again.rules, again.scores) == (game.rules, game.scores)
    assert any(desk.helps for desk in game.desks) and any(desk.skills for desk in game.desks)

    sample = json.loads((DATA / "position-v2.json").read_text())
    assert Game.from_dict(sample).to_dict() == sample
    assert (sample["format"], Game.from_dict(sample).rules) == (2, Rules(**HOUSE))


def test_a_stored_game_keeps_the_printed_values_among_other_rules():
    for saved in (json.loads((DATA / "position-v1.json").read_text()), midgame().to_dict()):
        rules = Game.from_dict(saved, rules=Rules(**HOUSE)).rules
        assert (saved["format"], rules.help_cost, rules.skill_points) == (1, 2, 4)
    with pytest.raises(ValueError, match="help_cost 2 and 3"):
        GameBatch(1, starts=[saved], help_cost=3)
    assert Game.from_dict(saved, help_cost=3).rules.help_cost == 3
    del saved["rules"]
    assert Game.from_dict(saved, rules=Rules(**HOUSE)).rules == Rules(**HOUSE)


def test_the_deal_and_the_observation_stay():
    assert np.array_equal(Game(seed=1, **HOUSE).state(), Game(seed=1).state())


def test_the_prompt_states_them():
    prompt = Game(seed=0, help_cost=1, skill_points=7).prompt()
    assert "a cost of 1 point:" in prompt and "worth 7 points" in prompt


@pytest.mark.parametrize(("reward", "loss"), [("score", 9 * 10), ("margin", 9 * 10 + 64 * 20)])
def test_a_forfeit_costs_the_worst_that_they_allow(reward, loss):
    env = potion_env.env(
        reward=reward, illegal="forfeit", max_rounds=10, help_cost=9, skill_points=20
    )
    env.reset(seed=0)
    env.step(0)
    tiles = sum(tile.points * tile.copies for tile in Rules().table)
    assert env.rewards["player_0"] == -loss - tiles * (reward == "margin")


@pytest.mark.parametrize("agent", ["planner:samples=1", "mcts:iterations=60"])
def test_a_search_asks_for_help_by_its_cost(agent):
    free, dear = (
        compare([agent, "greedy"], 4, max_rounds=5, help_cost=cost, workers=1) for cost in (0, 30)
    )
    assert free.mean("helps", entrant=0).value > 1
    assert dear.mean("helps", entrant=0).value == 0


def test_the_hand_made_value_counts_a_token_that_is_due():
    def lead(points):
        full = {"brewing": [{"tile": "wisdom-4", "needs": "R"}], "held": "R"}
        desk = full | {"completed": ["wisdom-5", "wisdom-6"]}
        rules = {"skill_points": points}
        game = played(position(["B"], desk, rules=rules, current_player=1))
        return HandMadeValue()(GameBatch.from_games([game]), 0)[0]

    assert lead(14) - lead(4) == pytest.approx(10 + 2.5 * 0.3)  # and one kind toward five


@pytest.mark.parametrize("name", HOUSE)
def test_a_learned_agent_warns(name):
    with pytest.warns(UserWarning, match=f"ppo-v2 was not trained for {name}=7"):
        load("ppo-v2").act(Game(seed=0, **{name: 7}))


def test_the_flags(capsys):
    flags = "greedy random --games=2 --workers=1 --json --help-cost=3 --skill-points=5"
    assert main(["arena", *flags.split()]) == 0
    assert json.loads(capsys.readouterr().out)["rules"] == Rules(**HOUSE).to_dict()
