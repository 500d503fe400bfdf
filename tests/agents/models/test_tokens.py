"""The network `tokens`."""

import inspect
import shutil

import numpy as np
import pytest
import torch

from potion_agents import load
from potion_agents.models.numpy_tokens import NumpyTokens
from potion_agents.models.token_wiring import wiring
from potion_agents.models.tokens import Tokens
from potion_agents.models.torch_modules import tensors_of
from potion_agents.models.weights import Weights
from potion_agents.training import Settings, train
from potion_agents.training.checks import Trial
from potion_env import ACTIONS, GameBatch, Rules, observation_layout
from support import SLOW_VARIANTS, VARIANTS


def shaken(rules, width=16):
    torch.manual_seed(0)
    network = Tokens(rules, width)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def masks_for(count, **options):
    return torch.ones(count, Rules(**options).num_actions, dtype=torch.bool)


def seen_in(rules):
    """Observations and masks, from the draft to the middle of a game."""
    batch = GameBatch(3, rules, seed=0)
    steps = [batch.reset(), *(batch.step(batch.random_actions()) for _ in range(60))]
    observation = np.concatenate([step.observation for step in steps])
    mask = np.concatenate([step.action_mask for step in steps])
    return torch.tensor(observation).float(), torch.tensor(mask)


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_it_keeps_the_contract_of_a_users_network(variant):
    rules = Rules(**VARIANTS[variant])
    trial = Trial(GameBatch(4, rules, seed=0), lambda: Tokens(rules, 8), torch.device("cpu"))
    trial.check(Tokens(rules, 8))
    assert trial.fault_in_bfloat16(Tokens(rules, 8)) is None


@pytest.mark.parametrize("options", [{"players": 4}, {"players": 6, "ectoplasm": True}])
def test_it_reads_every_field_that_does_not_follow_from_the_others(options):
    layout, network = observation_layout(**options), shaken(Rules(**options))
    observation = torch.rand(4, layout.size, requires_grad=True)
    sum(each.square().sum() for each in network(observation, masks_for(4, **options))).backward()
    unread = {name for name, field in layout.items() if not observation.grad[:, field.slice].any()}
    assert {name.rpartition("_")[2] for name in unread} == {"fits", "move", "score"}


def test_each_action_with_a_subject_has_its_own_mix_of_that_subjects_outputs():
    by_action = wiring().reshape(-1, len(ACTIONS)).T.tolist()
    plain = "cell", "help", "drink", "done", "end"
    mixes = [tuple(by_action[action.number]) for action in ACTIONS if action.verb not in plain]
    assert len(set(mixes)) == len(mixes) and all(map(any, mixes))


@pytest.mark.parametrize("options", [{}, {"players": 3, "mandragora": True}])
def test_one_set_of_weights_plays_alike_whichever_rules_it_was_built_for(options):
    rules = Rules(**options)
    own, largest = shaken(rules), Tokens(Rules(6, ectoplasm=True), 16)
    largest.load_state_dict(own.state_dict())
    seen = seen_in(rules)
    widths = rules.num_actions, rules.players, rules.players
    for first, second, width in zip(own(*seen), largest(*seen), widths, strict=True):
        legal = seen[1] if width == rules.num_actions else slice(None)
        assert torch.allclose(first[:, :width][legal], second[:, :width][legal], atol=1e-4)


@pytest.mark.parametrize(("variant", "width"), [*((x, 16) for x in VARIANTS), ("base", 256)])
def test_numpy_gives_what_torch_does(variant, width):
    rules = Rules(**VARIANTS[variant])
    network, (observation, mask) = shaken(rules, width), seen_in(rules)
    twin = NumpyTokens(Weights("hybrid", 2, tensors_of(network), (rules,)))
    given = twin.outputs(observation.numpy(), rules.players, rules.num_actions)
    for ours, torchs in zip(given, network(observation, mask), strict=True):
        assert ours == pytest.approx(torchs.detach().numpy(), abs=2e-3, rel=1e-4)


def test_numpy_refuses_weights_that_do_not_fit():
    tensors = tensors_of(shaken(Rules()))
    faults = {"query.weight": np.ones((2, 3), np.float32), "query.bias": np.full(2, np.nan)}
    for (name, tensor), words in zip(faults.items(), ("does not fit", "not finite"), strict=True):
        with pytest.raises(ValueError, match=words):
            NumpyTokens(Weights("hybrid", 2, tensors | {name: tensor}, (Rules(),)))


def test_a_copy_of_its_file_trains_the_same_network(project):
    shutil.copy(inspect.getfile(Tokens), "mine.py")
    small = {"envs": 4, "rollout": 8, "rating_games": 1, "final_games": 1, "snapshot_steps": 10**6}
    for out, name in {"copy": "mine:Tokens", "own": "tokens"}.items():
        settings = Settings(steps=64, seed=1, network=f"{name}:width=16", **small)
        train(out, settings, Rules(max_rounds=2), progress=False)
    seen = [each.numpy() for each in seen_in(Rules())]
    copy, own = (load(out, allow_import=True).logits(*seen) for out in ("copy", "own"))
    assert copy == pytest.approx(own, abs=1e-4)


def test_its_size_is_one_setting():
    assert 3e6 < sum(each.numel() for each in Tokens(Rules(), 512).parameters()) < 6e6
    with pytest.raises(ValueError, match="from 8 to 1024, not 4"):
        Tokens(Rules(), 4)
