"""Behaviour cloning: the policy learns a data set's actions, and the values learn who won."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from potion_agents.models.torch_networks import MASKED
from potion_agents.training import Run
from potion_agents.training.examples import DataSet, Examples
from potion_agents.training.gpu.memory import pass_bytes, require_memory_on

_SHUFFLED_ROWS = 65_536  # in memory at one time; some hundreds of games
_UPDATES = 8  # between logs
_VALUE_WEIGHT = 0.25  # a game has one result for all its decisions, which is soon learned by heart


def _minibatches(data: DataSet, size: int, rng: np.random.Generator) -> Iterator[Examples]:
    """For ever, from enough examples at a time to shuffle well."""
    wanted, pieces = min(data.rows, max(_SHUFFLED_ROWS, size)), []
    while True:
        for piece in data.one_pass(rng):
            pieces.append(piece)
            if (count := sum(len(each.actions) for each in pieces)) >= wanted:
                pool, pieces = list(map(np.concatenate, zip(*pieces, strict=True))), []
                for rows in np.array_split(rng.permutation(count), max(1, count // size)):
                    yield Examples(*(column[rows] for column in pool))


def imitate(
    run: Run,
    data: str | None = None,
    teacher: str | None = None,
    learning_rate: float = 2e-3,
    batch_size: int = 1024,
    snapshot_steps: int = 1_000_000,  # for the run
) -> None:
    """Copy all the entrants in the data, or the one that `teacher` names.

    The rules are the data's, and must be given for a file that has lost its metadata, as when
    pandas saves it. Rows may be in any order. But without `win_shares` and with three or more
    players, `game` tells who else won, so number the games of joined data sets anew.
    """
    if data is None:
        raise ValueError("--algo imitate needs --data, a file from `potion dataset`")
    examples = DataSet(data, run.all_rules, teacher)
    size = min(batch_size, examples.rows) * pass_bytes(run.network)
    require_memory_on(run.device, size, f"a batch of {batch_size:,}", "lower --batch-size")
    if examples.rows < 2:
        raise ValueError(f"{data} holds only one decision to learn from")
    optimizer = run.keep("optimizer", torch.optim.Adam(run.network.parameters(), fused=True))
    batches, run.chances = _minibatches(examples, batch_size, run.rng), True

    while not run.is_done:
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - 0.95 * run.progress)
        steps, totals = 0, np.zeros(3)
        for batch in itertools.islice(batches, _UPDATES):
            outputs = run.evaluate(batch.observations, batch.masks)
            actions, shares = (torch.from_numpy(each).to(run.device) for each in batch[2:])
            values = outputs.win_logits.masked_fill(shares < 0, MASKED)  # empty seats
            policy_loss = functional.cross_entropy(outputs.logits, actions)
            win_loss = functional.cross_entropy(values, shares.clamp(min=0))
            optimizer.zero_grad()
            torch.autograd.backward(policy_loss + _VALUE_WEIGHT * win_loss)
            optimizer.step()
            agreement = (outputs.logits.argmax(1) == actions).float().mean()
            steps += len(actions)
            totals += [policy_loss.item(), win_loss.item(), agreement.item()]
        names = "policy_loss", "win_loss", "agreement"
        run.log(steps, **dict(zip(names, totals / _UPDATES, strict=True)))
