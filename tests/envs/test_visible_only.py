"""Agents marked `visible_only` get the games themselves, so nothing hidden may sway them."""

import functools

import numpy as np
import pytest

from potion_agents import compare, load
from potion_agents.heuristics.greedy import Greedy
from potion_env import Game, GameBatch, PotionGymEnv, PotionVectorEnv, observation_layout
from potion_env.agent import VISIBLE_ONLY, RandomAgent
from support import VARIANTS, first_move, with_other_secrets

MARKED = {"greedy": Greedy, "random": RandomAgent}


def shown_copies(name):
    """The same agent, behind a function of a user's."""

    class Wrapped(MARKED[name]):
        @functools.wraps(MARKED[name].act_batch)
        def act_batch(self, batch, active=None):
            return super().act_batch(batch, active)

    return Wrapped()


def test_these_tests_cover_every_marked_function():
    assert set(VISIBLE_ONLY) == {agent.act_batch for agent in MARKED.values()}


@pytest.mark.parametrize("name", MARKED)
@pytest.mark.parametrize("variant", VARIANTS)
def test_it_chooses_alike_whatever_is_hidden_and_changes_nothing(name, variant):
    batch, greedy = GameBatch(100, seed=0, **VARIANTS[variant]), load("greedy")
    batch.reset()
    for step in range(300):
        before, other = batch.state(), batch.determinize(step)
        assert (before != other.state()).any()
        chosen = load(name, seed=step).act_batch(batch)
        assert (chosen == load(name, seed=step).act_batch(other)).all()
        assert (batch.state() == before).all()
        batch.step(greedy.act_batch(batch) if step % 3 else batch.random_actions())


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_env_plays_as_it_does_when_the_opponent_is_shown_copies(variant):
    envs = [
        PotionVectorEnv(8, opponents=opponent, reward="margin", seat=1, **VARIANTS[variant])
        for opponent in (load("greedy"), shown_copies("greedy"))
    ]
    rng, games = np.random.default_rng(0), 0
    info, _ = (env.reset(seed=1)[1] for env in envs)
    for _ in range(250):
        actions = (info["action_mask"] * rng.uniform(1, 2, info["action_mask"].shape)).argmax(1)
        (*fast, info), (*slow, _) = (env.step(actions) for env in envs)
        np.testing.assert_equal(fast, slow)
        games += fast[2].sum()
    assert games >= 4


def test_random_replies_are_even_repeatable_and_blind():
    def drafted(game):
        envs, options = PotionVectorEnv(2000, seat=1), {"position": game.to_dict()}
        offers = observation_layout().split(envs.reset(seed=1, options=options)[0])["offer_kind"]
        return offers[:, :4].any(axis=2).argmin(axis=1)

    taken = drafted(Game(seed=0))
    assert np.bincount(taken) == pytest.approx([500] * 4, abs=70)
    assert (taken == drafted(with_other_secrets(Game(seed=0)))).all()


@pytest.mark.parametrize("name", MARKED)
def test_the_arena_does_too(name):
    fast, slow = (
        compare({"a": agent, "b": first_move}, 20, workers=1).to_dict()
        for agent in (name, shown_copies(name))
    )
    assert fast["entrants"][0]["margin"] == slow["entrants"][0]["margin"]


@pytest.mark.parametrize("patched", ["subclass", "class", "instance"])
def test_code_in_front_of_a_marked_function_is_shown_copies(patched, monkeypatch):
    def spy(*args):
        seen.append(args[-2][0].to_dict()["stacks"])
        return unchanged(agent, *args[-2:])

    unchanged, seen = Greedy.act_batch, []
    agent = type("Spy", (Greedy,), {"act_batch": spy})() if patched == "subclass" else Greedy()
    env = PotionGymEnv(opponents=agent, seat=1)
    if patched != "subclass":
        monkeypatch.setattr(Greedy if patched == "class" else agent, "act_batch", spy)
    env.reset(seed=0)
    assert len(seen) == 1
    assert seen[0] != env.game.to_dict()["stacks"]
