"""The trained networks, and their weights files."""

import dataclasses
import json

import numpy as np
import pytest
import safetensors.numpy

import potion_agents
from potion_agents import load
from potion_agents.loading import PRETRAINED
from potion_agents.models.weights import Search, Weights, read_tensors
from potion_env import Game, GameBatch, observation_layout
from support import DATA, midgame, played, position

PLANNER = Search("planner-v1", {})


def test_an_agent_says_when_it_was_trained_for_something_else():
    for name in ("ppo-v2", "gumbel", "champion-v1"):
        with pytest.raises(ValueError, match="trained for the base game, not for mandragora"):
            load(name).act(Game(mandragora=True))
        with pytest.warns(UserWarning, match="not trained for this tile table"):
            load(name).act(Game(tiles=DATA / "tiles-v1.csv"))


def test_damaged_weights_are_refused(tmp_path):
    path, good = tmp_path / "agent.safetensors", (PRETRAINED / "ppo-v1.safetensors").read_bytes()
    weights = Weights.load(PRETRAINED / "ppo-v1.safetensors")

    def saved(tensors=(), **changes):
        damaged = dataclasses.replace(weights, tensors=weights.tensors | dict(tensors))
        vars(damaged).update(changes)  # past the constructor, which would refuse some
        damaged.save(path)
        return path.read_bytes()

    for data, cause in [
        (good[:-100], "damaged"),
        (b"", "damaged"),
        (good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
        (safetensors.numpy.save({"x": np.zeros(2)}), "not written by potion-env"),
        (
            safetensors.numpy.save({"x": np.zeros(2)}, {"potion-env": json.dumps({"format": 4})}),
            "upgrade",
        ),
        (saved(architecture="value-mlp", search=PLANNER), "does not fit the value-mlp network"),
        (saved(architecture="value-mlp"), "names no search"),
        (saved(features=2), "does not fit the scorer network"),
        (saved(architecture="torch"), "None is not its network's name"),
        (saved(architecture="resnet"), "architecture: unknown value 'resnet'"),
        (saved(features=3), "version 3 of the features of scorer.*upgrade"),
        (
            saved(search=PLANNER),
            "agent.safetensors names no search that can play scorer: .* policy",
        ),
        (saved(search=Search("greedy-v1", {})), "names no search"),
        (saved(search=Search("planner", {})), "search.agent: unknown value"),
        (saved(search=Search("planner-v1", {"seed": 1})), "unknown key 'seed'"),
        (saved({"score.weight": np.zeros((1, 3), np.float32)}), "score.weight should be"),
        (saved({"score.bias": np.full(1, np.nan, np.float32)}), "not finite"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=cause):
            load(path)


@pytest.mark.parametrize("name", ["ppo-v1", "champion-v1"])
def test_released_weights_give_the_same_outputs(name, monkeypatch):
    """The features are part of the weights format: this fails if one of them changes."""
    batch = GameBatch.from_games(midgame(seed, 20 * seed, players=3) for seed in range(8))
    agent = potion_agents.load(PRETRAINED / f"{name}.safetensors")
    masks = batch.action_mask()
    monkeypatch.setattr(GameBatch, "is_turn_start", True)  # the outputs were kept for any position
    outputs = (
        agent.logits(batch.observe(), masks)[masks] if name == "ppo-v1" else agent.value(batch, 0)
    )
    assert outputs == pytest.approx(
        json.loads((DATA / "weights-v1-outputs.json").read_text())[name], abs=2e-3
    )


@pytest.mark.filterwarnings("error")
def test_the_champions_value_is_refused_where_it_was_not_trained():
    champion, game = load("champion:samples=1"), Game(seed=0)

    def estimate():
        return champion.value.estimate(GameBatch.from_games([game]))

    for moves in ([], ["draft 1", "draft 2", "draft 3", "draft 4", "a1"]):
        for name in moves:
            if name == "a1":
                assert estimate()[0].sum() == pytest.approx(1)
            game.play(name)
        with pytest.raises(ValueError, match="only at the start of a turn"):
            estimate()
        assert champion.act(game) in game.legal_actions()


def test_the_policy_refuses_what_no_game_gives():
    agent, game, layout = load("ppo"), midgame(), observation_layout()
    seen, masks = game.observe()[None], game.action_mask()[None]
    assert (agent.logits(seen.astype(np.float32), masks) == agent.logits(seen, masks)).all()
    for field, value in [
        ("fits", 0.5),
        ("fits", np.nan),
        ("players", 6),
        ("phase", 1),
        ("effect", 1),
    ]:
        changed = seen.astype(np.float32)
        changed[:, layout[field].slice] = value
        with pytest.raises(ValueError, match="not one that a game gives"):
            agent.logits(changed, masks)


def test_format_1_is_read_with_the_search_that_it_meant(tmp_path):
    for name, search in [
        ("ppo-v1", None),
        ("champion-v1", Search("planner-v1", {"samples": 12, "width": 32, "plans": 64})),
    ]:
        old = PRETRAINED / f"{name}.safetensors"
        assert read_tensors(old, 1)[1]["format"] == 1
        Weights.load(old).save(new := tmp_path / "new.safetensors")
        assert read_tensors(new, 3)[1]["format"] == 3
        assert Weights.load(new).search == search
        batch = GameBatch.from_games(midgame(seed, 11 * seed) for seed in range(4))
        assert len({tuple(load(each, seed=0).act_batch(batch)) for each in (name, old, new)}) == 1


def test_format_2_opens_with_its_own_search():
    """The sample is a value network of width 2, in `mcts-v1` with 5 iterations."""
    path = DATA / "weights-v2.safetensors"
    agent, batch = load(path, seed=0), GameBatch.from_games([played(position(["RRBRR"]))])
    assert (type(agent), agent._iterations) == (type(load("mcts")), 5)
    assert load(f"{path}:iterations=7")._iterations == 7
    assert agent._evaluator.estimate(batch)[0][0, 0] == pytest.approx(0.4479, abs=1e-3)
    assert batch.action_mask()[0, agent.act_batch(batch)[0]]
