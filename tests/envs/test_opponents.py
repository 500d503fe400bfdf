"""The agents in the other seats of the single-seat environments."""

import threading
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from potion_agents import Evaluation, compare, load
from potion_env import BatchedAgent, Game, IllegalAction, PotionGymEnv, PotionVectorEnv
from support import first_move


class Seated:
    """Plays by its seed, and only for the seat that it was told of."""

    def reset(self, seat, seed):
        self.seat, self.rng = seat, np.random.default_rng(seed)

    def act(self, game):
        assert game.current_player == self.seat
        return self.rng.choice(game.legal_actions())


class SeatedBatch(Seated):
    def act_batch(self, batch, active):
        return [self.act(game) for game in batch]


def trace(envs, steps=40):
    seen, info = envs.reset(seed=0)
    observations = [seen]
    for _ in range(steps):
        seen, *_, info = envs.step(info["action_mask"].argmax(axis=-1))
        observations.append(seen)
    return np.array(observations)


def test_opponents_are_reset_and_see_only_determinized_games():
    class Spy:
        def reset(self, seat, seed):
            self.seat = seat

        def act(self, game):
            assert game.current_player == self.seat
            seen.append(game.to_dict()["stacks"])
            return game.legal_actions()[0]

    seen = []
    single = PotionGymEnv(players=3, seat=2, opponents=Spy())
    single.reset(seed=0)
    assert len(seen) == 2
    assert single.game.to_dict()["stacks"] not in seen


def test_bad_opponents():
    class Cheat:
        def act(self, game):
            return 0

    with pytest.raises(TypeError, match=r"act\(game\)"):
        PotionGymEnv(opponents=len)
    with pytest.raises(ValueError, match="did you mean 'greedy'"):
        PotionGymEnv(opponents="gredy")
    with pytest.raises(IllegalAction, match="an opponent"):
        PotionGymEnv(opponents=Cheat(), seat=1).reset()


def test_an_updated_opponent_plays_in_every_seat_from_the_next_game():
    class Versioned:
        version = 0

        def reset(self, seat, seed):
            self.seat = seat

        def act(self, game):
            played.add((self.seat, self.version))
            return game.legal_actions()[0]

    opponent = Versioned()
    single = PotionGymEnv(players=3, seat=2, opponents=opponent)
    for opponent.version in (1, 2):
        played = set()
        single.reset()
        assert played == {(0, opponent.version), (1, opponent.version)}


def test_opponents_by_name():
    named = gymnasium.make("PotionExplosion-v0", players=3, opponents=["greedy", "random"])
    loaded = PotionGymEnv(players=3, opponents=[load("greedy"), load("random")])
    assert (trace(named) == trace(loaded)).all()
    assert '"opponents": ["greedy", "random"]' in named.spec.to_json()
    many = gymnasium.make_vec("PotionExplosion-v0", 2, opponents="greedy")
    assert (trace(many) == trace(PotionVectorEnv(2, opponents=load("greedy")))).all()


@pytest.mark.parametrize("make", [Seated, SeatedBatch, lambda: load("planner:samples=1")])
def test_envs_that_share_an_opponent_play_as_if_each_had_its_own(make):
    shared = gymnasium.make_vec("PotionExplosion-v0", 4, "sync", opponents=make(), max_rounds=2)
    apart = gymnasium.vector.SyncVectorEnv(
        [lambda: PotionGymEnv(opponents=make(), max_rounds=2)] * 4
    )
    assert (trace(shared) == trace(apart)).all()
    assert "autoreset_mode" not in PotionGymEnv.metadata


def test_one_agent_listed_for_two_seats():
    agent = Seated()
    twice, once = (PotionGymEnv(players=3, opponents=each) for each in ([agent] * 2, Seated()))
    assert (trace(twice) == trace(once)).all()


def test_vector_envs_that_share_a_built_in_opponent():
    agent = load("random")
    envs = [PotionVectorEnv(3, opponents=agent) for _ in range(2)]
    steps = [each.reset(seed=0) for each in envs]
    for _ in range(20):
        actions = steps[0][-1]["action_mask"].argmax(axis=1)
        steps = [each.step(actions) for each in envs]
    assert (steps[0][0] == steps[1][0]).all()


def test_an_agent_that_cannot_be_copied_plays_one_game_at_a_time():
    agent = Seated()
    agent.lock = threading.Lock()
    first, second = (PotionGymEnv(opponents=agent, seat=seat) for seat in (0, 1))
    first.reset()
    assert (trace(second, 9) == trace(PotionGymEnv(opponents=Seated(), seat=1), 9)).all()
    with pytest.raises(TypeError, match="busy with another game"):
        first.step("draft 1")
    with pytest.raises(TypeError, match="busy with another game"):
        PotionVectorEnv(2, opponents=agent).reset()


def test_a_second_vector_env_follows_changes_to_a_built_in_opponent():
    agent, asked = load("planner:samples=1"), []
    first, second = (PotionVectorEnv(2, opponents=agent) for _ in range(2))
    first.reset(seed=0)
    _, info = second.reset(seed=0)
    agent.value = SimpleNamespace(
        evaluate=lambda games: asked.append(1) or Evaluation(games.scores)
    )
    for _ in range(12):
        info = second.step(info["action_mask"].argmax(axis=1))[-1]
    assert asked


def test_new_opponents_reach_a_wrapped_env():
    class Counting:
        moves = 0

        def act(self, game):
            self.moves += 1
            return first_move(game)

    envs, agent = gymnasium.make_vec("PotionExplosion-v0", 2, "sync"), Counting()
    envs.set_attr("opponents", agent)
    trace(envs, 5)
    assert agent.moves >= 4
    assert envs.get_attr("opponents") == (agent, agent)


def test_an_agent_may_delegate_through_getattr():
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    wrapped = Wrapper(load("greedy"))
    plain = trace(PotionGymEnv(opponents=load("greedy")), 10)
    assert (trace(PotionGymEnv(opponents=wrapped), 10) == plain).all()
    assert compare([wrapped, "greedy"], 4, workers=1).margin().value == 0


def test_an_agent_is_the_users_whatever_its_file_is_called():
    class Counter(BatchedAgent):
        __module__, calls = "potion_bot", 0

        def act_batch(self, batch, active=None):
            self.calls += 1
            return batch.action_mask().argmax(axis=1)

    agent = Counter()
    first, second = (PotionVectorEnv(2, opponents=agent, seat=1) for _ in range(2))
    first.reset(seed=0), second.reset(seed=0)
    assert agent.calls == 2


def test_an_agents_random_actions_are_fresh_at_each_move():
    class Dice(BatchedAgent):
        def act_batch(self, batch, active=None):
            chosen.append(batch.take([0]).random_actions()[0])
            return np.array(chosen[-1:])

    chosen = []
    for seed in range(40):
        Dice().act(Game(seed=seed))
    assert len(set(chosen)) == 4
    chosen.clear()
    single = PotionGymEnv(opponents=Dice(), seat=1)
    for seed in range(40):
        single.reset(seed=seed)
    assert len(set(chosen)) == 4
