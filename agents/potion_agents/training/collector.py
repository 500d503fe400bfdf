"""`Collector`: a network plays a batch of games, against itself or an opponent."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from potion_env.envs.opposition import Opponents
from potion_env.spaces.layout import observation_size
from potion_env.torch import TensorBatch, devices
from potion_env.utils.checks import brief, flag, real, whole

from ..models.scorer import FeaturesV2
from ..models.torch_modules import require_finite
from ..models.torch_networks import ScorerV2
from .gpu.graphs import Function, Graphs
from .gpu.memory import advising, pass_bytes, require_memory_on
from .rivals import Rivals
from .rollout import Rollout, as_outputs, evaluate

WIN_WEIGHT, POINTS = 2.0, 10  # of the default reward: a whole win is worth 20 points of margin
_FEATURE_BYTES = 4_000  # of `scorer`, for one decision
_ADVICE = "lower --envs or --rollout"
_NEXT = "next_observation", "next_action_mask", "next_seat"

Row = dict[str, Tensor]  # one step of a rollout, by the names of its fields


class Seen(NamedTuple):
    observation: Tensor
    action_mask: Tensor
    seat: Tensor


def sample(logits: Tensor) -> Tensor:
    """(N, 1) actions, from one random number each. torch.multinomial draws one for each action."""
    chances = logits.softmax(1)
    # A GPU adds in no fixed order, so its running sum may rise by a rounding at an illegal action.
    running = (chances.cumsum(1) * (chances > 0)).cummax(1).values
    drawn = (1 - torch.rand(len(running), 1, device=running.device)) * running[:, -1:]
    return torch.searchsorted(running, drawn)


class Collector:
    """Plays games with a network, and gives them as rollouts. They go on from one to the next.

    All games move in every step, whoever is to play, so the network and the opponent each get large
    batches. The network's forced moves play themselves. It draws on torch's generator.
    On a GPU its steps are captured in a CUDA graph, anew for each rollout.

    Args:
        games: a `TensorBatch`, which it resets. Nothing else may move its games from then on.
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
        step = games.reset()
        self._seen = Seen(step.observation, step.action_mask, step.current_player)
        # These change only in place, so that a CUDA graph can follow them.
        self._learner = torch.ones_like(step.rewards, dtype=torch.bool)  # its seats
        self._earned = torch.zeros_like(step.rewards)
        self._ended = self._earned.new_zeros(2)  # the sum and the number of those seats' returns
        self._usual = self._earned.new_zeros(2)  # its gains against an opponent, and its turns
        self._rivals = None if opponent is None else Rivals(games, opponent)
        if self._rivals:
            self._take_seats(self._rivals, torch.ones_like(step.terminated), step.current_player)
        self._on_gpu = devices.gpu_number(games.device) is not None
        needs_cpu = not games.on_gpu or (self._rivals and self._rivals.need_python)
        self._graphs = None if needs_cpu else Graphs(games.device, "rollouts")

    @property
    def mean_return(self) -> Tensor:
        """Of the network's seats in the games that ended in the last rollout; or NaN."""
        return self._ended[0] / self._ended[1]

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        """Play so many steps in each game. The last also takes in the opponents' replies to it."""
        steps = whole(steps, "the steps of a rollout", 1)
        size = observation_size(self.games.rules) * (1 + self._state) + 500
        size += _FEATURE_BYTES * isinstance(self.network, ScorerV2)
        refusal = f"a rollout of {len(self.games):,} envs and {steps:,} steps", _ADVICE
        require_memory_on(self.games.device, 3 * (steps + 1) * len(self.games) * size, *refusal)
        with advising(*refusal):
            return self._collect(steps)

    def _collect(self, steps: int) -> Rollout:
        was_training, rows = self.network.training, []
        self.network.eval()
        self._features: list[FeaturesV2] = []
        self._ended.zero_()
        self._usual *= 0.9  # older games count less
        advance: Function = self._advance
        reply: Function = self._reply
        if self._graphs:
            advance, reply = self._graphs(advance), self._graphs(reply)
        while self._rivals and not self._is_learning(self._seen.seat).any():  # only at the start
            self._follow(reply(self._seen.seat, ~self._is_learning(self._seen.seat)))
        for _ in range(steps):
            rows.append(self._seen._asdict() | self._follow(advance(*self._seen)))
        # The network can judge only its own decisions, so each game must stop at one.
        while self._rivals:
            if not (waiting := ~(self._is_learning(self._seen.seat) | rows[-1]["done"])).any():
                break
            for name, paid in self._follow(reply(self._seen.seat, waiting)).items():
                rows[-1][name] = rows[-1][name] + paid
        last = self._seen._asdict() | self._decide(*self._seen)
        self.network.train(was_training)
        self.games.check()

        ahead = "seat", "observation", "action_mask", "state"
        fields: dict[str, Any] = {f"next_{name}": last.get(name) for name in ahead}
        for name in rows[0]:
            more = [last[name]] if name in ("values", "chances", "margins") else []
            fields[name] = torch.stack([row[name] for row in rows] + more)
        require_finite(self.network, logits=fields["log_prob"], values=fields["values"])
        features = FeaturesV2.join(self._features) if self._features else None
        self._features = []
        fields |= {"_features": features, "_pass_bytes": pass_bytes(self.network)}
        return Rollout(**fields, win_weight=self._win_weight)

    def _follow(self, row: Row) -> Row:
        """Take what is seen next out of a row from `_play`."""
        self._seen = Seen(*(row.pop(name) for name in _NEXT))
        return row

    def _is_learning(self, seat: Tensor) -> Tensor:
        return self._learner.gather(1, seat[:, None])[:, 0]

    def _advance(self, observation: Tensor, mask: Tensor, seat: Tensor) -> Row:
        """One step in every game."""
        row = self._decide(observation, mask, seat)
        if self._rivals:
            replies = self._rivals.replies(~row["learning"])
            row["action"] = torch.where(row["learning"], row["action"], replies)
        return row | self._play(seat, row["action"])

    def _reply(self, seat: Tensor, waiting: Tensor) -> Row:
        """One step of the opponents alone."""
        assert self._rivals
        return self._play(seat, self._rivals.replies(waiting), waiting)

    def _decide(self, observation: Tensor, mask: Tensor, seat: Tensor) -> Row:
        """Where the network is to move, what it makes of the game; elsewhere zeros."""
        learning, is_scorer = self._is_learning(seat), type(self.network) is ScorerV2
        # To pick out its games would make the CPU wait, which costs a GPU more than it saves.
        picks_out = self._rivals is not None and (is_scorer or not self._on_gpu)
        if picks_out:
            # Even with no move to make it is asked once, so that all rows have its fields.
            rows = learning if learning.any() else slice(1)
            observation, mask = observation[rows], mask[rows]
        paying = self.games.rules.players, self._win_weight
        if type(self.network) is ScorerV2:
            features = self.network.features(observation, mask)
            self._features += [features] * bool(learning.any())
            outputs = as_outputs(self.network.from_features(features), *paying)
        else:
            outputs = evaluate(self.network, observation, mask, *paying)
        log_probs = outputs.logits.log_softmax(1)
        # After a NaN it still plays legally, so that `collect` can name the fault.
        actions = sample(log_probs.nan_to_num(0).masked_fill(~mask, -torch.inf))
        made = {"action": actions[:, 0], "log_prob": log_probs.gather(1, actions)[:, 0]}
        made["values"] = outputs.values
        if outputs.margins is not None:
            made |= {"chances": outputs.win_logits.softmax(1), "margins": outputs.margins}
        for name, some in made.items() if self._rivals else ():
            if picks_out:
                made[name] = some.new_zeros(len(learning), *some.shape[1:])
                made[name][learning] = some[: int(learning.sum())]
            else:
                made[name] = torch.where(learning if some.ndim == 1 else learning[:, None], some, 0)
        made |= {"learning": learning, "self_play": self._learner.all(1)}
        return made | ({"state": self.games.state()} if self._state else {})

    def _play(self, movers: Tensor, actions: Tensor, active: Tensor | None = None) -> Row:
        """What the actions pay, and what is seen next."""
        learning = self._is_learning(movers)
        step = self.games.step(actions, active, skip_forced=self._learner, check=False)

        players, done = self.games.rules.players, step.terminated | step.truncated
        shares = step.win_shares + step.truncated[:, None] / players
        gains = step.rewards
        if self._win_weight:
            gains = (players * step.points - step.points.sum(1, keepdim=True)) / (players - 1)
            gains = gains / POINTS
            if self._rivals:
                gains -= self._handicaps(gains, learning & (done | (step.current_player != movers)))
        rewards = gains + self._win_weight * (shares - done[:, None] / players)

        self._earned += rewards
        finished = done[:, None] & self._learner
        self._ended += torch.stack([(self._earned * finished).sum(), finished.sum()])
        self._earned *= ~done[:, None]
        if self._rivals:
            self._rivals.games_ended(done, self._learner)
            self._take_seats(self._rivals, done, step.current_player)
        paid = {"rewards": rewards, "gains": gains, "points": step.points, "win_shares": shares}
        seen = dict(zip(_NEXT, step[:3], strict=True))
        return paid | seen | {"done": done}

    def _handicaps(self, gains: Tensor, turn_ended: Tensor) -> Tensor:
        """The network's usual gain in a turn, wherever one has ended against an opponent.

        Without it, a network that outscores a weak opponent would be paid to drag the game out.
        """
        alone = self._learner & ~self._learner.all(1, keepdim=True)
        charged = alone & turn_ended[:, None]
        self._usual += torch.stack([(gains * alone).sum(), charged.sum()])
        return charged * self._usual[0] / self._usual[1].clamp(min=len(gains))

    def _take_seats(self, rivals: Rivals, new: Tensor, movers: Tensor) -> None:
        """In the `new` games."""
        seats = torch.arange(self.games.rules.players, device=new.device)
        own = movers if self.games.has_starts else torch.randint_like(movers, len(seats))
        has_all = torch.rand(len(new), device=new.device) < self._self_play
        taken = has_all[:, None] | (own[:, None] == seats)
        self._learner.copy_(torch.where(new[:, None], taken, self._learner))
        rivals.games_begun(new, self._learner)
