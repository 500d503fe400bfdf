"""What is timed on a GPU. Each call waits until the GPU has done its steps."""

import workloads

import potion_agents
import potion_env

DEVICE = "cuda"
_STEPS = 10  # in a call, as for Pgx


def _torch():
    import torch

    if not torch.cuda.is_available():
        raise ImportError("torch finds no GPU")
    return torch


def our_batch(size=262_144, agent="random", captured=True, warm_up=1500, **rules):
    """Choosing, playing and restarting, with an observation and a mask for every step."""
    torch = _torch()
    from potion_agents.training import Graphs
    from potion_env.torch import TensorBatch

    games = TensorBatch(size, device=DEVICE, seed=0, **rules)
    games.reset()
    player = potion_agents.load(agent)

    def play():
        games.step(games.choose(player), check=not captured)
        return {}

    step = Graphs(DEVICE, "the steps")(play) if captured else play

    def run():
        for _ in range(_STEPS):
            step()
        games.check()
        torch.cuda.synchronize()
        return _STEPS * size

    for _ in range(warm_up // _STEPS):  # until the games are in all stages
        run()
    return run


def our_training(sped_up=True, envs=16_384, width=512):
    """With the defaults of `potion train --device cuda`."""
    torch = _torch()
    from potion_agents.models.tokens import Tokens
    from potion_agents.training.checks import Trial
    from potion_agents.training.gpu.forward import speed_up
    from potion_env.torch import TensorBatch

    games = TensorBatch(envs, device=DEVICE, seed=0)
    network = Tokens(games.rules, width).to(DEVICE)
    if sped_up:
        some = potion_env.GameBatch(4, seed=0)
        speed_up(network, Trial(some, lambda: Tokens(games.rules, width), games.device))
    updates = workloads.ppo_updates(network, games, batch_size=envs, rollouts=4)

    def run():
        steps = updates()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # each call makes its graphs anew, as a new run would
        return steps

    return run


def bytes_for_each_game(size=65_536, **rules):
    """In the GPU's memory, with the tensors of one step."""
    torch = _torch()
    from potion_env.torch import TensorBatch

    before = torch.cuda.memory_allocated()
    games = TensorBatch(size, device=DEVICE, **rules)
    step = games.reset()
    return (torch.cuda.memory_allocated() - before) / len(step.rewards)
