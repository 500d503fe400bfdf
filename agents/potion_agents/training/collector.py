"""`Collector`: a network plays a batch of games, against itself or an opponent."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from potion_env.envs.opposition import Opponents, Opposition
from potion_env.spaces.layout import observation_size
from potion_env.torch import TensorBatch
from potion_env.utils.checks import brief, flag, real, whole
from potion_env.utils.memory import require_memory

from ..models.scorer import FeaturesV2
from ..models.torch_modules import require_finite
from ..models.torch_networks import ScorerV2
from .rollout import Rollout, as_outputs, evaluate

WIN_WEIGHT, POINTS = 2.0, 10  # of the default reward: a whole win is worth 20 points of margin
_FEATURE_BYTES = 4_000  # of `scorer`, for one decision

Row = dict[str, Tensor]  # one step of a rollout, by the names of its fields


def sample(logits: Tensor) -> Tensor:
    """(N, 1) actions, from one random number each. torch.multinomial draws one for each action."""
    running = logits.softmax(1).cumsum(1)
    drawn = (1 - torch.rand(len(running), 1, device=running.device)) * running[:, -1:]
    return torch.searchsorted(running, drawn)


class Collector:
    """Plays games with a network, and gives them as rollouts. They go on from one to the next.

    All games move in every step, whoever is to play, so the network and the opponent each get large
    batches. The network's forced moves play themselves. It draws on torch's generator.

    Args:
        games: a `TensorBatch`, which it resets.
        network: a torch module, as for `--network`. It plays in `eval()` mode.
        opponent: as for an env: an agent, its name, or a list. By default the network has all the
            seats; else it has a random one, or from a start the one that is to move.
        self_play: with an opponent, the share of games in which the network has all the seats.
        state: whether rollouts also hold the hidden parts, for a centralised critic.
        shaped: whether to pay the default reward of `potion train`, and not that of `games`.
    """

    def __init__(
        self,
        games: TensorBatch,
        network: nn.Module,
        opponent: Opponents = None,
        *,
        self_play: float = 0.0,
        state: bool = False,
        shaped: bool = False,
    ) -> None:
        if not isinstance(games, TensorBatch):
            raise TypeError(f"games must be a potion_env.torch.TensorBatch, not {brief(games)}")
        self.games, self.network, self._state = games, network, flag(state, "state")
        self._self_play = real(self_play, "self_play", 0, 1)
        self._win_weight = WIN_WEIGHT * flag(shaped, "shaped")
        self._step = games.reset()
        self._learner = torch.ones_like(self._step.rewards, dtype=torch.bool)  # its seats
        self._earned = torch.zeros_like(self._step.rewards)
        self._ended = self._earned.new_zeros(2)  # the sum and the number of those seats' returns
        self._usual = self._earned.new_zeros(2)  # its gains against an opponent, and its turns
        self._asking: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
        self._opposition = None if opponent is None else Opposition(games.batch, opponent)
        if self._opposition:
            self._opposition.rng = np.random.default_rng(int(torch.randint(2**62, ())))
            self._opposition.start_afresh()
            self._seats = np.zeros(len(games), np.int64)  # the network's, against the opponent
            self._take_seats(self._opposition, np.arange(len(games)))

    @property
    def mean_return(self) -> Tensor:
        """Of the network's seats in the games that ended in the last rollout; or NaN."""
        return self._ended[0] / self._ended[1]

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        """Play so many steps in each game. The last also takes in the opponents' replies to it."""
        self._require_room(whole(steps, "the steps of a rollout", 1))
        was_training, rows = self.network.training, []
        self.network.eval()
        self._features: list[FeaturesV2] = []
        self._ended.zero_()
        self._usual *= 0.9  # older games count less
        while self._opposition and not self._is_learning().any():  # only before its first move
            self._play(torch.zeros_like(self._step.current_player))
        for _ in range(steps):
            row = self._decide()
            rows.append(row | self._play(row["action"]))
        # The network can judge only its own decisions, so each game must stop at one.
        while self._opposition and (waiting := ~(self._is_learning() | rows[-1]["done"])).any():
            for name, paid in self._play(torch.zeros_like(row["action"]), waiting).items():
                rows[-1][name] = rows[-1][name] + paid
        last = self._decide()
        self.network.train(was_training)

        ahead = "seat", "observation", "action_mask", "state"
        fields: dict[str, Any] = {f"next_{name}": last.get(name) for name in ahead}
        for name in rows[0]:
            more = [last[name]] if name in ("values", "chances", "margins") else []
            fields[name] = torch.stack([row[name] for row in rows] + more)
        require_finite(self.network, logits=fields["log_prob"], values=fields["values"])
        features = FeaturesV2.join(self._features) if self._features else None
        self._features = []
        return Rollout(**fields, win_weight=self._win_weight, _features=features)

    def _require_room(self, steps: int) -> None:
        size = observation_size(self.games.rules) * (1 + self._state) + 500
        size += _FEATURE_BYTES * isinstance(self.network, ScorerV2)
        what = f"a rollout of {len(self.games):,} envs and {steps:,} steps"
        require_memory(3 * (steps + 1) * len(self.games) * size, what, "lower --envs or --rollout")

    def _is_learning(self) -> Tensor:
        return self._learner.gather(1, self._step.current_player[:, None])[:, 0]

    def _decide(self) -> Row:
        """What is seen in every game; and where the network is to move, what it makes of that."""
        step, learning = self._step, self._is_learning()
        # Even with no move to make it is asked about one game, so that all rows have its fields.
        rows = (learning if learning.any() else slice(1)) if self._opposition else slice(None)
        seen = step.observation[rows], step.action_mask[rows]
        paying = self.games.rules.players, self._win_weight
        if type(self.network) is ScorerV2:
            features = self.network.features(*seen)
            self._features += [features] * bool(learning.any())
            outputs = as_outputs(self.network.from_features(features), *paying)
        else:
            outputs = evaluate(self.network, *seen, *paying)
        log_probs = outputs.logits.log_softmax(1)
        # After a NaN it still plays legally, so that `collect` can name the fault.
        actions = sample(log_probs.nan_to_num(0).masked_fill(~seen[1], -torch.inf))
        made = {"action": actions[:, 0], "log_prob": log_probs.gather(1, actions)[:, 0]}
        made["values"] = outputs.values
        if outputs.margins is not None:
            made |= {"chances": outputs.win_logits.softmax(1), "margins": outputs.margins}
        for name, some in made.items() if self._opposition else ():
            made[name] = some.new_zeros(len(learning), *some.shape[1:])
            made[name][learning] = some[: int(learning.sum())]
        return made | {
            "observation": step.observation,
            "action_mask": step.action_mask,
            "seat": step.current_player,
            "learning": learning,
            "self_play": self._learner.all(1),
            **({"state": self.games.state()} if self._state else {}),
        }

    def _play(self, actions: Tensor, active: Tensor | None = None) -> Row:
        """Fill in the opponents' actions, and play them all."""
        learning, movers = self._is_learning(), self._step.current_player
        if self._opposition and (waiting := ~learning if active is None else active).any():
            with self._asking():
                replies = self._opposition.replies(waiting.cpu().numpy())
            actions[waiting] = torch.from_numpy(replies).to(actions.device)[waiting]
        step = self._step = self.games.step(actions, active, skip_forced=self._learner)

        players, done = self.games.rules.players, step.terminated | step.truncated
        shares = step.win_shares + step.truncated[:, None] / players
        gains = step.rewards
        if self._win_weight:
            gains = (players * step.points - step.points.sum(1, keepdim=True)) / (players - 1)
            gains = gains / POINTS
            if self._opposition:
                gains -= self._handicaps(gains, learning & (done | (step.current_player != movers)))
        rewards = gains + self._win_weight * (shares - done[:, None] / players)

        self._earned += rewards
        finished = done[:, None] & self._learner
        self._ended += torch.stack([(self._earned * finished).sum(), finished.sum()])
        self._earned *= ~done[:, None]
        if self._opposition and done.any():
            self._start_again(self._opposition, done)
        paid = {"rewards": rewards, "gains": gains, "points": step.points, "win_shares": shares}
        return paid | {"done": done}

    def _handicaps(self, gains: Tensor, turn_ended: Tensor) -> Tensor:
        """The network's usual gain in a turn, wherever one has ended against an opponent.

        Without it, a network that outscores a weak opponent would be paid to drag the game out.
        """
        alone = self._learner & ~self._learner.all(1, keepdim=True)
        charged = alone & turn_ended[:, None]
        self._usual += torch.stack([(gains * alone).sum(), charged.sum()])
        return charged * self._usual[0] / self._usual[1].clamp(min=len(gains))

    def _start_again(self, opposition: Opposition, done: Tensor) -> None:
        with self._asking():
            if opposition.listens:
                rows = (done & ~self._learner.all(1)).cpu().numpy().nonzero()[0]
                opposition.games_ended(rows, self._seats, self.games.before_restart())
            self._take_seats(opposition, done.cpu().numpy().nonzero()[0])

    def _take_seats(self, opposition: Opposition, rows: Any) -> None:
        games, rng = self.games, opposition.rng
        seats = rng.integers(games.rules.players, size=len(rows))
        seats = self._seats[rows] = games.batch.current_player[rows] if games.has_starts else seats
        alone = rng.random(len(rows)) >= self._self_play
        own = ~alone[:, None] | (seats[:, None] == np.arange(games.rules.players))
        self._learner[rows] = torch.from_numpy(own).to(games.device)
        opposition.take_seats(rows[alone], seats[alone])
