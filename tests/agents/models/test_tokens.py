"""The network `tokens`."""

import pytest
import torch

from potion_agents.models.tokens import Tokens
from potion_agents.training.checks import Trial
from potion_env import ACTIONS, GameBatch, Rules, observation_layout
from support import SLOW_VARIANTS, VARIANTS


def shaken(rules):
    torch.manual_seed(0)
    network = Tokens(rules, 16)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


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
    sum(each.square().sum() for each in network(observation, None)).backward()
    unread = {name for name, field in layout.items() if not observation.grad[:, field.slice].any()}
    assert {name.rpartition("_")[2] for name in unread} == {"fits", "move", "score"}


def test_each_action_with_a_subject_has_its_own_mix_of_that_subjects_outputs():
    wiring = Tokens(Rules(6, ectoplasm=True), 8).wiring.T.tolist()
    plain = "cell", "help", "drink", "done", "end"
    mixes = [tuple(wiring[action.number]) for action in ACTIONS if action.verb not in plain]
    assert len(set(mixes)) == len(mixes) and all(map(any, mixes))


def test_its_weights_suit_any_number_of_players_and_its_size_is_one_setting():
    two, four = shaken(Rules()), Tokens(Rules(4), 16)
    four.load_state_dict(two.state_dict())
    observation = torch.from_numpy(GameBatch(3, players=4).reset().observation).float()
    for network in (two, four):
        assert [each.shape for each in network(observation, None)] == [(3, 119), (3, 6), (3, 6)]
    assert 3e6 < sum(each.numel() for each in Tokens(Rules(), 256).parameters()) < 6e6
    with pytest.raises(ValueError, match="from 8 to 512, not 4"):
        Tokens(Rules(), 4)
