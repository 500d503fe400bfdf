"""The PettingZoo AEC environment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import logger, spaces
from numpy.typing import DTypeLike, NDArray
from pettingzoo import AECEnv

from ..batch import batch_of
from ..engine import state
from ..engine.cpu import calls
from ..engine.ending import WIN
from ..engine.state import Array
from ..game import Game
from ..rules import OPTIONS, Rules, resolve
from ..spaces.layout import observation_layout, state_layout
from ..tasks import GivenStarts, RewardFunction, Starts, read_reward
from ..utils.checks import brief
from ..view import ONLY
from . import common
from .forfeits import allows_forfeits, forfeit
from .spaces import ActionSpace, box, observation_dtype

Observation = dict[str, NDArray[Any]]


class PotionEnv(AECEnv[str, Observation, Any]):  # type: ignore[misc]
    """What `env()` returns. It checks its own input, so it needs no wrappers.

    Args:
        rules: the options; by default the base game for two.
        render_mode: "ansi", "human", "rgb_array" or None.
        reward: "win", "score", "margin" or a function, as for `GameBatch`.
        starts: positions or games to start from, or a function, as for `GameBatch`.
        illegal: "raise", or "forfeit" to end the game in favour of the others. A forfeit is paid
            the worst that playing on could bring, so it needs a built-in reward.
        dtype: of observations, "int8" or "float32".
        options: any option of `Rules`.
    """

    metadata = {  # noqa: RUF012 (PettingZoo's convention)
        "name": "potion_explosion_v0",
        "render_modes": common.RENDER_MODES,
        "render_fps": common.RENDER_FPS,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        render_mode: str | None = None,
        reward: str | RewardFunction = "win",
        starts: GivenStarts | None = None,
        illegal: str = "raise",
        dtype: DTypeLike = "int8",
        **options: Any,
    ) -> None:
        self._rules = resolve(rules, options, PotionEnv)
        self._dtype = observation_dtype(dtype)
        self._converts = self._dtype != np.int8
        self.render_mode = common.check_render_mode(render_mode)
        self._reward, self._reward_function = read_reward(reward)
        self._starts = None if starts is None else Starts(starts, self._rules)
        self._forfeits = allows_forfeits(illegal, reward)
        self._num_actions = self.rules.num_actions
        layout = observation_layout(self.rules)
        self._observation_size = layout.size

        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.action_spaces = {agent: ActionSpace.of(self.rules) for agent in self._seats}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=box(layout, self._dtype),
                action_mask=spaces.Box(0, 1, (self._num_actions,), np.int8),
            )
            for agent in self._seats
        }
        self.state_space = box(state_layout(self.rules), self._dtype)
        self._game: Game | None = None
        self._seeds = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @property
    def rules(self) -> Rules:
        """Can be set, for the games from the next reset on."""
        return self._rules

    @rules.setter
    def rules(self, rules: Rules) -> None:
        rules = resolve(rules, {})
        common.require_fit(rules, self._rules, "this set of rules")
        self._starts = self._starts and Starts(self._starts.given, rules)
        self._rules = rules
        for space in self.action_spaces.values():
            space.rules = rules.to_dict()

    @property
    def game(self) -> Game:
        """The game being played. Move it only through `step`."""
        if self._game is None:
            raise RuntimeError("call reset() before using the environment")
        return self._game

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game. `options={"position": ...}` starts it from a position.

        The position's own rules hold for that game. It is refused if they would replace an option
        that the env was given, and so is any other key.
        """
        next_seed = int(self._seeds.integers(2**63)) if seed is None else seed
        game = common.starting_position(options, self.rules, seed, next_seed)
        if game is None:
            game = Game(self.rules, seed=next_seed)
            if self._starts:
                self._starts.replace(game._structs, ONLY)
        self._game = game
        if seed is not None:
            self._seeds = np.random.default_rng(seed)

        self.agents = self.possible_agents.copy()
        self.agent_selection = self.agents[self._game.current_player]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._skip_agent_selection = None
        self._over = False
        self._totals = self._standings()
        if self.render_mode == "human":
            self.render()

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        self.game  # noqa: B018 (raises before reset)
        for _ in range(max_iter):
            if not self.agents:
                return
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._game is None or not self.agents:
            raise RuntimeError("no game is being played: call reset() before last()")
        return super().last(observe)  # type: ignore[no-any-return]

    def observe(self, agent: str) -> Observation:
        """A dict: (size,) "observation", and (actions,) int8 "action_mask", all 0 if waiting."""
        if agent not in self._seats:
            raise ValueError(f"unknown agent {brief(agent)} (valid: {', '.join(self._seats)})")
        observation: NDArray[Any] = np.empty(self._observation_size, np.int8)
        mask = np.zeros(self._num_actions, np.int8)
        calls.observe_one(self.game._structs, self._seats[agent], observation, mask)
        if self._converts:
            observation = observation.astype(self._dtype)
        return {"observation": observation, "action_mask": mask}

    def state(self) -> NDArray[Any]:
        """(state size,) everything, hidden parts included. See `state_layout`."""
        return self.game.state().astype(self._dtype, copy=False)

    def step(self, action: Any) -> None:
        """Play an action by number or name. Once the game is over, each agent steps with None.

        After a forfeit the last info has `forfeit=True`. A number out of range always raises.
        """
        game = self.game
        if self._over:
            self._retire(action)
            return
        if type(action) not in (int, np.int64) or not 0 <= action < self._num_actions:
            action = game._number(action)
        before = state.clone(game._structs) if self._reward_function else None
        try:
            seat = calls.play_one(game._structs, action)
            if seat == calls.ILLEGAL:
                self._forfeit(action)
            elif seat < 0 or self._reward != WIN or before is not None:
                self._hand_out(self._rewards_since(before))
            else:
                self._cumulative_rewards[self.agent_selection] = 0.0
            self._pass_to(seat)
        except KeyboardInterrupt:  # it comes as a kernel returns: keep up with the game
            if not self._reward_function:
                self._hand_out(self._rewards_since(None))
            self._pass_to(-1 if game.is_over else game.current_player)
            raise
        if self.render_mode == "human":
            self.render()

    def _pass_to(self, seat: int) -> None:
        """A negative seat ends the game."""
        if seat < 0:
            self._over = True
            ended = self.terminations if self.game.winners else self.truncations
            ended.update(dict.fromkeys(self.agents, True))
        else:
            self.agent_selection = self.possible_agents[seat]

    def _forfeit(self, action: int) -> None:
        game = self.game
        if not self._forfeits:
            raise game._refusal_of(action)
        self._hand_out(forfeit(game._structs, 0, game.rules, self._reward))
        self.infos = {agent: {"forfeit": True} for agent in self.agents}

    def _retire(self, action: Any) -> None:
        if not self.agents:
            raise RuntimeError("the game is over: call reset() before step()")
        if action is not None:
            raise self.game._refusal(f"a finished agent steps with None, not {brief(action)}")
        self._was_dead_step(None)

    def _standings(self) -> NDArray[np.float64]:
        totals = np.zeros((1, self.rules.players))
        calls.standings(self.game._structs, self._reward, totals)
        return totals.ravel()

    def _rewards_since(self, before: Array) -> NDArray[Any]:
        """`before` is the struct as it was, if a reward function needs it."""
        if self._reward_function:
            batch = batch_of(self.game.rules, self.game._structs)
            return batch._own_rewards(self._reward_function, ONLY, before)[0]  # type: ignore[no-any-return]
        earlier, self._totals = self._totals, self._standings()
        return self._totals - earlier

    def _hand_out(self, rewards: NDArray[Any]) -> None:
        self.rewards = dict(zip(self.agents, rewards.tolist(), strict=True))
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._accumulate_rewards()

    def render(self) -> Any:
        if self.render_mode is None:
            logger.warn("render() does nothing without a render_mode")
        return common.render(self.game, self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""


def _fixed(name: str) -> property:
    def refuse(env: PotionEnv, value: object) -> None:
        raise AttributeError(f"{name!r} cannot be set: set `rules`, or make a new env")

    return property(fset=refuse)


# Properties, since a __setattr__ would slow every step.
for _name in (*OPTIONS, "reward", "starts", "illegal", "dtype"):
    setattr(PotionEnv, _name, _fixed(_name))


def env(rules: Rules | None = None, **settings: Any) -> PotionEnv:
    """A PettingZoo AEC environment.

    Args:
        rules: the options; by default the base game for two.
        settings: `render_mode`, `reward`, `starts`, `illegal` and `dtype`, as for `PotionEnv`; and
            any option of `Rules`.
    """
    return PotionEnv(rules, **settings)
