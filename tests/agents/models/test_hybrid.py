"""The network `hybrid`, in `ppo-v3` and `champion-v3`."""

import numpy as np
import pytest
import torch

from potion_agents import compare, load
from potion_agents.loading import load_weights
from potion_agents.models.hybrid import Hybrid, ValueHybrid
from potion_agents.models.torch_modules import load_into
from potion_agents.training import Settings, train
from potion_agents.training.algorithms.value_games import describe_v3
from potion_env import GameBatch, Rules
from support import VARIANTS, midgame


def games_of(**options):
    return GameBatch.from_games(midgame(seed, 5 * seed, **options) for seed in range(12))


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_plays_without_torch_as_it_was_trained_with_it(variant):
    batch, network = games_of(**VARIANTS[variant]), Hybrid(Rules())
    load_into(network, load_weights("ppo-v3", False).tensors, "ppo-v3")
    observation, mask = batch.observe(), batch.action_mask()
    with torch.no_grad():
        logits, wins, _ = network(torch.tensor(observation).float(), torch.tensor(mask))
    agent = load("ppo-v3")
    assert agent.logits(observation, mask)[mask] == pytest.approx(logits.numpy()[mask], abs=1e-3)
    own = agent.evaluate(batch).values[np.arange(len(batch)), batch.current_player]
    assert own == pytest.approx(wins[:, : batch.rules.players].softmax(1)[:, 0].numpy(), abs=1e-4)


def test_a_position_gets_the_same_logits_beside_games_of_more_players():
    two, four, agent = games_of(), games_of(players=4), load("ppo-v3")
    alone = agent.logits(two.observe(), two.action_mask())
    observations = np.vstack([two.observe(), four.observe()])
    masks = np.vstack([two.action_mask(), four.action_mask()])
    assert agent.logits(observations, masks)[: len(two)] == pytest.approx(alone, abs=1e-3)
    assert agent.logits(observations[:0], masks[:0]).shape == (0, 119)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [*VARIANTS.values(), {"auto_place": False}], ids=str)
def test_it_beats_greedy_in_every_variant(options):
    assert compare(["ppo-v3", "greedy"], 6, workers=1, **options).margin().value > 10


@pytest.mark.parametrize("start", [{"init": "ppo"}, {"network": "tokens:width=16"}], ids=str)
def test_one_run_trains_for_several_variants(start, tmp_path):
    small = {"envs": 4, "rollout": 8, "rating_games": 1, "final_games": 1, "snapshot_steps": 10**6}
    rules = [Rules(max_rounds=2), Rules(mandragora=True, max_rounds=2)]
    train(tmp_path, Settings(steps=64, **small, **start), rules, progress=False)
    agent = load(tmp_path)
    for options in ({}, {"mandragora": True}):
        batch = games_of(**options)
        assert (np.isfinite(agent.evaluate(batch).logits) == batch.action_mask()).all()
    with pytest.raises(ValueError, match="not for ectoplasm"):
        agent.act(midgame(ectoplasm=True))


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_champions_value_is_the_same_with_torch(variant):
    batch, network = games_of(**VARIANTS[variant]), ValueHybrid()
    batch = batch.take(batch.is_turn_start)
    load_into(network, load_weights("champion-v3", False).tensors, "champion-v3")
    columns = describe_v3(batch, np.random.default_rng(0))
    features, *more = (torch.tensor(columns[x]) for x in ("features", "observation", "summary"))
    with torch.no_grad():
        outputs = network.mixed(*network(features, batch.rules.players), *more)
    logits, gains = load("champion-v3").value._outputs(batch)
    assert len(batch) and logits == pytest.approx(outputs[0].numpy(), abs=1e-3)
    assert gains - gains.mean(1)[:, None] == pytest.approx(outputs[1].numpy(), abs=1e-3)


def test_the_champions_value_learns_on_from_a_teachers_games(tmp_path):
    small = {"steps": 1, "games": 4, "rating_games": 1, "final_games": 1, "workers": 1}
    settings = Settings("value", init="champion", teacher="greedy", learning_rate=1e-4, **small)
    train(tmp_path, settings, Rules(max_rounds=3), progress=False)
    before, after = (load_weights(str(name), False) for name in ("champion", tmp_path))
    for name in ("desk0", "hybrid.scorer.value1", "hybrid.tokens.summary_in"):
        change = np.abs(after.tensors[f"{name}.weight"] - before.tensors[f"{name}.weight"])
        assert 0 < change.max() < 1e-3
    assert after.search == before.search
