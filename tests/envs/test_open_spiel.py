"""The game in OpenSpiel, under OpenSpiel's own tests and algorithms."""

import copy
import pickle
import random
import shutil

import numpy as np
import pyspiel
import pytest
import torch
from open_spiel.python import observation, rl_environment
from open_spiel.python.algorithms import evaluate_bots, ismcts, mcts
from open_spiel.python.pytorch import policy_gradient

from potion_agents import compare, load
from potion_env import Game, GameBatch, Rules
from potion_env.open_spiel import AgentBot, BotAgent
from support import DATA, SLOW_VARIANTS, VARIANTS, midgame, python, with_other_secrets


def spiel(**parameters):
    return pyspiel.load_game("potion_explosion", parameters)


def dealt(game, *history):
    state = game.new_initial_state()
    for action in history or (0, 0, 0, 0):
        state.apply_action(action)
    return state


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_open_spiels_random_simulations(variant):
    game = spiel(countdown=2, **VARIANTS[variant])
    pyspiel.random_sim_test(game, num_sims=1, serialize=True, verbose=False)


def test_the_simulations_with_every_other_option():
    tiles = str(DATA / "tiles-v1.csv")
    game = spiel(skills="achievements", auto_place=False, max_rounds=5, tiles=tiles)
    assert dealt(game).game.rules == Rules(2, None, "achievements", None, False, 5, tiles)
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)


def test_parameters_survive_the_games_string():
    kinds = "wisdom,love,sands,balm,abyssal,prismatic"
    options = {"players": 3, "kinds": kinds, "ectoplasm": True, "professors": "explosiwa"}
    game = spiel(**options)
    for same in (game, pyspiel.load_game(str(game)), pickle.loads(pickle.dumps(game))):
        assert dealt(same).game.rules == Rules(**options)
    with pytest.raises(ValueError, match="players must be"):
        spiel(players=7)


def test_what_it_declares():
    kind = spiel().get_type()
    assert kind.chance_mode == pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC
    assert kind.information == pyspiel.GameType.Information.IMPERFECT_INFORMATION


def test_the_chance_nodes_spell_the_seed_and_a_history_replays():
    state = dealt(spiel(), 0, 0, 1, 2)
    assert state.game.to_dict() == Game(seed=258).to_dict()
    for _ in range(80):
        state.apply_action(state.legal_actions()[-1])
    assert dealt(spiel(), *state.history()).game.to_dict() == state.game.to_dict()
    assert state.resample_from_infostate(0, random.random).history() == []


def test_it_plays_as_the_engine_does():
    state, rng = dealt(spiel(players=3, countdown=1)), random.Random(0)
    game = state.game
    while not game.is_over:
        assert state.legal_actions() == game.legal_actions()
        assert state.observation_tensor(1) == game.observe(1).tolist()
        action = rng.choice(game.legal_actions())
        assert state.action_to_string(action) == game.action_names[action]
        state.apply_action(action)
        game.play(action)
    assert state.returns() == [1 if seat in game.winners else -0.5 for seat in range(3)]


def test_a_clone_knows_the_future_and_a_resampled_state_does_not():
    owner, game = spiel(), midgame()
    state, other = owner.state_from(game), owner.state_from(with_other_secrets(game))
    assert state.clone().game.to_dict() == game.to_dict()
    for look in ("observation_string", "information_state_string", "observation_tensor"):
        assert getattr(state, look)(0) == getattr(other, look)(0)
    assert str(state) == str(other)

    samples = [each.resample_from_infostate(0, lambda: 0.25) for each in (state, other)]
    assert samples[0].game.to_dict() == samples[1].game.to_dict() != game.to_dict()
    assert samples[0].information_state_string(0) == state.information_state_string(0)
    assert state.resample_from_infostate(0, lambda: 0.5).game.to_dict() != samples[0].game.to_dict()
    samples[0].apply_action(state.legal_actions()[0])
    assert state.game.to_dict() == game.to_dict()


def test_the_information_state_recalls_the_way_there():
    state = dealt(spiel())
    for draft in (111, 112, 113, 114):
        state.apply_action(draft)
    # The same board is reached by taking two marbles in either order.
    one, other = state.child(40).child(0).child(8), state.child(8).child(40).child(0)
    assert one.observation_string(0) == other.observation_string(0)
    assert one.information_state_string(0) != other.information_state_string(0)
    assert (
        observation.make_observation(state.get_game(), observation.INFO_STATE_OBS_TYPE).tensor
        is None
    )


def random_bot(game, seat, seed):
    return pyspiel.make_uniform_random_bot(seat, seed)


def mcts_bot(game, seat, seed):
    return pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, seed), 2, 2, 10, False, seed, False
    )


class Playouts(mcts.RandomRolloutEvaluator):
    def evaluate(self, state):
        ends = GameBatch.from_games([state.game] * 8, seed=0).playout()
        return 2 * ends.winners.mean(axis=0) - 1


def ismcts_bot(game, seat, seed):
    rng = np.random.RandomState(seed)
    bot = ismcts.ISMCTSBot(game, Playouts(), 0.5, 60, random_state=rng)
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, rng.random))
    return bot


@pytest.mark.slow
def test_open_spiels_ismcts_beats_random():
    results = compare([BotAgent(ismcts_bot), "random"], 12, countdown=1, workers=1)
    assert results.win_rate().value >= 0.75 and results.margin().low > 0


def test_open_spiels_searches_run_as_they_come():
    game = spiel(max_rounds=2)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(), 2, 10)
    assert pyspiel.evaluate_bots(game.new_initial_state(), [bot, mcts_bot(game, 1, 0)], 0) == [0, 0]


def test_the_cpp_mcts_in_the_arena():
    assert compare([BotAgent(mcts_bot), "random"], 2, max_rounds=2, workers=1).games == 2


def test_a_bot_repeats_its_games_on_any_workers():
    margins = [
        compare([BotAgent(random_bot), "greedy"], 4, players=3, workers=workers).margin()
        for workers in (1, 2)
    ]
    assert margins[0] == margins[1] and margins[0].value < 0


def test_neither_adapter_passes_on_what_is_hidden():
    class Spy:
        def act(self, game):
            seen.append(game.to_dict())
            return game.action_names[game.legal_actions()[0]]

        def step(self, state):
            self.act(state.game)
            return state.legal_actions()[0]

    owner, game, seen = spiel(), midgame(), []
    for secrets in (game, with_other_secrets(game)):
        AgentBot(Spy(), seed=0).step(owner.state_from(secrets))
        agent = BotAgent(lambda *_: Spy())
        agent.reset(0, 0)
        agent.act(secrets)
    assert seen[:2] == seen[2:] and game.to_dict() not in seen


def test_our_agents_as_bots():
    game = spiel(players=3)
    bots = [random_bot(game, 0, 0), AgentBot("planner", 0), AgentBot(load("random"), 0)]
    assert pyspiel.evaluate_bots(game.new_initial_state(), bots, 0) == [-0.5, 1, -0.5]
    rng = np.random.default_rng(0)
    assert evaluate_bots.evaluate_bots(game.new_initial_state(), bots, rng) == [-0.5, 1, -0.5]
    with pytest.raises(ValueError, match="other rules"):
        game.state_from(Game())


def test_a_learner_trains_through_rl_environment():
    env = rl_environment.Environment("potion_explosion", countdown=1)
    env.seed(0)
    size, actions = env.observation_spec()["info_state"][0], env.action_spec()["num_actions"]
    torch.manual_seed(0)
    agents = [
        policy_gradient.PolicyGradient(seat, size, actions, num_critic_before_pi=1)
        for seat in (0, 1)
    ]
    before = [weights.detach().clone() for weights in agents[0].policy_logits_network.parameters()]
    for _ in range(4):
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.observations["current_player"]].step(step).action])
        for agent in agents:
            agent.step(step)
    after = list(agents[0].policy_logits_network.parameters())
    assert (size, actions, sum(step.rewards)) == (952, 119, 0)
    assert all(new.isfinite().all() for new in after)
    assert not all(torch.equal(old, new) for old, new in zip(before, after, strict=True))


def test_a_state_is_copied_whatever_the_path_of_its_tiles(tmp_path):
    game = spiel(tiles=str(shutil.copy(DATA / "tiles-v1.csv", tmp_path / "a,b=(c) 5%.csv")))
    state = dealt(game, 1, 2, 3, 4)
    state.apply_action(state.legal_actions()[0])
    _, loaded = pyspiel.deserialize_game_and_state(pyspiel.serialize_game_and_state(game, state))
    for twin in (copy.copy(state), copy.deepcopy(state), pickle.loads(pickle.dumps(state)), loaded):
        assert (twin.history(), twin.game.to_dict()) == (state.history(), state.game.to_dict())
        twin.apply_action(twin.legal_actions()[0])
        assert len(state.history()) == 5


def test_a_state_is_unpickled_in_a_new_process(tmp_path):
    state = spiel().state_from(midgame())
    (tmp_path / "state").write_bytes(pickle.dumps(state))
    code = "import pickle; print(pickle.load(open('state', 'rb')).clone().game.key())"
    assert python("-c", code, cwd=tmp_path).stdout.strip() == str(midgame().key())
