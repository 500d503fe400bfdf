"""PPO for any number of seats. To change it, copy this file and train with `--algo mine:ppo`."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from potion_agents.training import Graphs, Muon, Outputs, Rollout, Run, gae, on_gpu

# The share of the learning rate, by the share of the run that is done.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda done: 1 - 0.98 * done,
    "cosine": lambda done: 0.02 + 0.98 * math.cos(math.pi / 2 * done) ** 2,
    "constant": lambda done: 1.0,
}
LAST_ENTROPY = 0.15  # of its weight at the start
LAST_MARGIN = 0.3  # the margin teaches sooner, but it is the win that counts
MUON_RATE = 5  # times that of Adam


class Goals(NamedTuple):
    advantages: Tensor  # normalised
    values: list[Tensor]  # a target for each of the network's outputs after the logits
    fair: Tensor  # the decisions that chances of winning are learned from


@on_gpu(batch_size=16_384, learning_rate=1e-3)  # for a larger network, and many more updates
def ppo(
    run: Run,
    learning_rate: float = 2e-3,
    schedule: str = "linear",
    optimizer: str = "muon",
    weight_decay: float = 0.02,
    batch_size: int = 1024,
    epochs: int = 1,
    gamma: float = 1.0,
    trace: float = 0.85,
    clip: float = 0.2,
    entropy: float = 0.02,
    value_weight: float = 1.0,
) -> None:
    """Each of these settings is also the flag of that name."""
    if schedule not in SCHEDULES:
        raise ValueError(f"schedule must be one of {', '.join(SCHEDULES)}, not {schedule!r}")
    network, collector, graphs = run.network, run.collector(), Graphs(run.device)
    rollout = int(run.settings.rollout or 0)  # by default, longer for more players
    optimizers = make_optimizers(network, optimizer, weight_decay)
    for name, each in optimizers.items():
        run.keep(name, each)

    def learn(games: Rollout, goals: Goals, steps: Tensor, envs: Tensor) -> dict[str, Tensor]:
        """One gradient step."""
        rows = steps, envs
        outputs = games.evaluate(network, rows)
        log_probs = outputs.logits.log_softmax(1)
        change = log_probs.gather(1, games.action[rows][:, None])[:, 0] - games.log_prob[rows]
        policy_loss = clipped_loss(change.exp(), goals.advantages[rows], clip)
        spread = -(outputs.logits.softmax(1) * log_probs).sum(1).mean()
        value_loss = fit_values(outputs, [each[rows] for each in goals.values], goals.fair[rows])

        network.zero_grad()
        entropy_weight = entropy * LAST_ENTROPY**run.progress
        torch.autograd.backward(policy_loss - entropy_weight * spread + value_weight * value_loss)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for each in optimizers.values():
            each.step()
        losses = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": spread}
        return losses | {"approx_kl": (change.exp() - 1 - change).mean()}

    while not run.is_done:
        rate = learning_rate * SCHEDULES[schedule](run.progress)
        set_learning_rate(optimizers, rate)

        games = collector.collect(rollout)
        # Against a weaker opponent, whoever is to move would seem to be winning.
        run.chances = games.chances is not None and run.settings.opponent in ("self", "league")
        goals = estimate(run, games, gamma, trace)

        # On a GPU this becomes a CUDA graph, whose Python runs only for the first few minibatches.
        update = graphs(functools.partial(learn, games, goals))
        for _ in range(epochs):
            for rows in games.minibatches(batch_size):
                figures = update(*rows)
        run.log(games.learning.sum(), learning_rate=rate, **figures)


def make_optimizers(
    network: nn.Module, kind: str, weight_decay: float
) -> dict[str, torch.optim.Optimizer]:
    """Muon takes only the larger matrices, and leaves the rest to Adam."""
    parameters = list(network.parameters())
    if kind == "sgd":
        return {"optimizer": torch.optim.SGD(parameters, momentum=0.9, weight_decay=weight_decay)}
    adam: dict[str, Any] = {"eps": 1e-5, "weight_decay": weight_decay, "fused": True}
    adam["capturable"] = parameters[0].is_cuda
    if kind == "adam":  # unlike AdamW, it adds the decay to the gradient
        return {"optimizer": torch.optim.Adam(parameters, **adam)}
    if kind not in ("muon", "adamw"):
        raise ValueError(f"optimizer must be one of muon, adam, adamw, sgd, not {kind!r}")

    def is_for_muon(parameter: Tensor) -> bool:
        return kind == "muon" and parameter.ndim == 2 and min(parameter.shape) >= 32

    optimizers: dict[str, torch.optim.Optimizer] = {}
    if matrices := [each for each in parameters if is_for_muon(each)]:
        optimizers["muon"] = Muon(matrices, weight_decay=weight_decay)
    if rest := [each for each in parameters if not is_for_muon(each)]:
        optimizers["optimizer"] = torch.optim.AdamW(rest, **adam)
    return optimizers


def set_learning_rate(optimizers: dict[str, torch.optim.Optimizer], rate: float) -> None:
    for name, each in optimizers.items():
        each.param_groups[0]["lr"] = rate * (MUON_RATE if name == "muon" else 1)


def estimate(run: Run, games: Rollout, gamma: float, trace: float) -> Goals:
    if games.chances is None:
        advantages, returns = gae(games, gamma, trace)
        targets = [returns]
    else:
        # With two players, the mover's chance of winning is also a good estimate of the other's.
        credit = functools.partial(gae, games, trace=trace, shared=games.chances.shape[2] == 2)
        by_win, chances = credit(gamma=1.0, rewards=games.win_shares, values=games.chances)
        advantages, margins = credit(gamma=gamma, rewards=games.gains, values=games.margins)
        targets = [chances, margins]
        if games.win_weight:  # only the default reward has the two parts
            margin_weight = 1 - (1 - LAST_MARGIN) * run.progress
            advantages = games.win_weight * by_win + margin_weight * advantages
    own = advantages[games.learning]
    advantages = (advantages - own.mean()) / (own.std(correction=0) + 1e-8)
    return Goals(advantages, targets, games.self_play if run.chances else games.learning)


def clipped_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """The ratio is also capped, so that one bad move that has become likely cannot swamp a step."""
    capped, clipped = ratio.clamp(max=max(4, 1 + clip)), ratio.clamp(1 - clip, 1 + clip)
    return -torch.minimum(capped * advantages, clipped * advantages).mean()


def fit_values(outputs: Outputs, targets: list[Tensor], fair: Tensor) -> Tensor:
    if outputs.margins is None:
        return functional.smooth_l1_loss(outputs.values, targets[0])
    chances, margins = targets
    win_losses = functional.cross_entropy(outputs.win_logits, chances, reduction="none")
    win_loss = (win_losses * fair).sum() / fair.sum().clamp(min=1)
    return 2 * win_loss + functional.smooth_l1_loss(outputs.margins, margins)
