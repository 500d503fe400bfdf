"""What is timed. Each function sets up a workload and returns a call that does some steps."""

import itertools
import os
import random
from types import SimpleNamespace

import gymnasium
import numpy as np

import potion_env
from potion_env import GameBatch, explode


def aec_loop(env, sample=False):
    rng = random.Random(0)

    def run():
        steps = 0
        env.reset()
        for agent in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
                continue
            mask = observation["action_mask"]
            env.step(
                env.action_space(agent).sample(mask) if sample else rng.choice(mask.nonzero()[0])
            )
            steps += 1
        return steps

    return run


def our_aec(sample=False, players=2):
    return aec_loop(potion_env.env(players=players), sample)


def pettingzoo_aec(sample=False):
    from pettingzoo.classic import connect_four_v3

    return aec_loop(connect_four_v3.env(), sample)


def _under_way(size=1024, warm_up=1500, **settings):
    """A batch whose games are in all stages, and restart at the usual rate."""
    batch = GameBatch(size, seed=0, **settings)
    batch.reset()
    for _ in range(warm_up):
        batch.step(batch.random_actions())
    return batch


def our_batch(*args, **settings):
    batch = _under_way(*args, **settings)

    def run():
        batch.step(batch.random_actions())
        return len(batch)

    return run


def copy_outputs():
    """No batch can be faster than copying the observations and masks that it returns."""
    batch = _under_way()
    step = batch.step(batch.random_actions())

    def run():
        step.observation.copy(), step.action_mask.copy()
        return len(batch)

    return run


def _gym_loop(env, choose):
    _, info = env.reset(seed=0)

    def run():
        nonlocal info
        for _ in range(500):
            _, _, terminated, truncated, info = env.step(choose(info))
            if terminated or truncated:
                _, info = env.reset()
        return 500

    return run


def our_gym(opponents="greedy"):
    env, rng = gymnasium.make("PotionExplosion-v0", opponents=opponents), random.Random(0)
    return _gym_loop(env, lambda info: rng.choice(info["action_mask"].nonzero()[0]))


def cart_pole():
    rng = random.Random(0)
    return _gym_loop(gymnasium.make("CartPole-v1"), lambda _: rng.choice((0, 1)))


def _vector_loop(env, step):
    """`step` takes actions and returns masks. The legal action with the most noise is played."""
    masks = env.unwrapped.action_masks()
    noise = itertools.cycle(np.random.default_rng(0).integers(1, 256, (61, *masks.shape), np.uint8))

    def run():
        nonlocal masks
        masks = step((masks * next(noise)).argmax(axis=1))
        return len(masks)

    for _ in range(500):  # until the games are in all stages
        run()
    return run


def our_gym_vector(opponents="greedy", **settings):
    env = gymnasium.make_vec("PotionExplosion-v0", 512, opponents=opponents, **settings)
    env.reset(seed=0)
    return _vector_loop(env, lambda actions: env.step(actions)[-1]["action_mask"])


def our_sb3_vector(opponents="greedy"):
    from potion_agents.training import PotionVecEnv

    env = PotionVecEnv(512, opponents=opponents)
    env.seed(0)
    env.reset()

    def step(actions):
        env.step(actions)
        return env.action_masks()

    return _vector_loop(env, step)


def our_part(method):
    batch = _under_way()
    return lambda: len(getattr(batch, method)())


def pgx_batch(game="connect_four", size=1024, platform="cpu"):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it leaves torch no room
    import jax
    import pgx
    from pgx.experimental import act_randomly, auto_reset

    try:
        device = jax.devices(platform)[0]
    except RuntimeError:
        raise ImportError("JAX finds no GPU, for which it needs jax[cuda13]") from None
    env = pgx.make(game)
    step_all = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def step(state, key):
        key, choosing, stepping = jax.random.split(key, 3)
        actions = act_randomly(choosing, state.legal_action_mask)
        return step_all(state, actions, jax.random.split(stepping, size)), key

    key = jax.device_put(jax.random.PRNGKey(0), device)  # all that follows from it stays there
    carry = jax.jit(jax.vmap(env.init))(jax.random.split(key, size)), key

    def run():
        nonlocal carry
        for _ in range(10):
            carry = step(*carry)
        jax.block_until_ready(carry)
        return 10 * size

    return run


def our_playouts(players=2):
    batch = GameBatch(1024, seed=0, players=players)

    def run():
        batch.reset()
        return int(batch.playout().steps.sum())

    return run


def open_spiel_playouts():
    import pyspiel

    game, rng = pyspiel.load_game("connect_four"), random.Random(0)

    def run():
        steps = 0
        for _ in range(50):
            state = game.new_initial_state()
            while not state.is_terminal():
                state.apply_action(rng.choice(state.legal_actions()))
                steps += 1
        return steps

    return run


def _picks():
    return GameBatch(20_000, seed=0).tracks.reshape(-1, 16), np.random.default_rng(0).integers(
        8, size=100_000
    )


def our_explode():
    tracks, rows = _picks()
    return lambda: len(explode(tracks, rows)[0])


def _explode_one(track, row):
    counts = [0] * 4
    counts[track[row]] = 1
    low, high = row, row + 1
    while low > 0 and high < 16 and track[low - 1] == track[high]:
        colour, before = track[high], high - low
        while low > 0 and track[low - 1] == colour:
            low -= 1
        while high < 16 and track[high] == colour:
            high += 1
        counts[colour] += high - low - before
    return track[:low] + track[high:] + [-1] * (high - low), counts


def python_explode():
    """From lists to lists: it is not charged for converting arrays."""
    tracks, rows = (array.tolist() for array in _picks())

    def run():
        return len([_explode_one(track, row) for track, row in zip(tracks, rows, strict=True)])

    expected = zip(*(array.tolist() for array in explode(tracks, rows)), strict=True)
    assert list(map(_explode_one, tracks, rows)) == list(expected)
    return run


def ppo_updates(network, games, batch_size=1024, rollouts=1):
    """PPO's own function, on a stand-in for the run that neither rates nor saves."""
    from potion_agents.training import Collector
    from potion_agents.training.algorithms.ppo import ppo

    collector, logged = Collector(games, network, shaped=True), []
    settings = SimpleNamespace(opponent="self", rollout=32)
    run = SimpleNamespace(network=network, device=games.device, progress=0, settings=settings)
    run.collector, run.keep = lambda: collector, lambda name, thing: thing

    def log(steps, **_):
        logged.append(int(steps))
        run.is_done = len(logged) == rollouts

    def update():
        run.is_done, run.log, logged[:] = False, log, []
        ppo(run, batch_size=batch_size)
        return sum(logged)

    return update


def our_training():
    import torch

    from potion_agents.models.torch_networks import ScorerV2
    from potion_env.torch import TensorBatch

    torch.set_num_threads(1)
    return ppo_updates(ScorerV2(potion_env.Rules()), TensorBatch(512, seed=0))


def plain_training():
    """MaskablePPO set up in the usual way, with our rollout length, batch size and epochs."""
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    import potion_agents

    ours = SimpleNamespace(envs=512, rollout=32, batch_size=1024, epochs=1)
    greedy = potion_agents.load("greedy")
    env = DummyVecEnv(
        [lambda: potion_env.PotionGymEnv(opponents=greedy, reward="margin")] * ours.envs
    )
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=ours.rollout,
        batch_size=ours.batch_size,
        n_epochs=ours.epochs,
        policy_kwargs={"net_arch": [256, 256]},
        device="cpu",
    )

    def run():
        model.learn(ours.envs * ours.rollout, reset_num_timesteps=False)
        return ours.envs * ours.rollout

    return run


def greedy_arena(workers):
    """Starting the workers is included. Their CPU time is not, so read the wall time."""
    import potion_agents

    return lambda: potion_agents.compare(["greedy", "greedy"], 20_000, workers=workers).games
