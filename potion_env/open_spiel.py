"""Importing this registers "potion_explosion" with OpenSpiel. Its bots and our agents can meet.

- The parameters are the options of `Rules`. OpenSpiel has no None, so "", 0 and False stand for it.
  `tiles` is a path. In a game's string, put spaces between names.
- Actions and `observation_tensor` are ours, and returns are the "win" reward.
- The only chance nodes are four at the start, each a byte of the seed.
- `observation_string` is the position and the legal moves. `information_state_string` has every
  action and a hash of every board so far; there is no such tensor.
- `clone`, `state.game` and `game.state_from(game)` keep all that is hidden.
- `resample_from_infostate` deals that afresh, and has no history. It agrees with the present board,
  and ignores what a player could remember.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

try:
    import pyspiel
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "this needs the 'open-spiel' extra: "
        'in a clone of potion-env, run pip install ".[open-spiel]"',
        name="pyspiel",
    ) from None

from .agent import Agent, load_agent, require_agent
from .envs.player import copy_if_possible
from .envs.spiel import SpielGame, SpielState
from .game import Game
from .utils.checks import brief, seed_bits
from .utils.files import FilePath

__all__ = ["AgentBot", "BotAgent"]


class BotAgent:
    """An OpenSpiel bot as an agent, for the arena, the environments and the page.

    For each move the bot's `step` gets a state with no history, and it is told of no other moves.

    Args:
        make_bot: a function `(game, seat, seed)` that gives a bot. It is called for each game, with
            the OpenSpiel game of the rules in play and a seed below 2**31.
    """

    def __init__(self, make_bot: Callable[[Any, int, int], Any]) -> None:
        if not callable(make_bot):
            raise TypeError(
                f"make_bot must be a function (game, seat, seed), not {brief(make_bot)}"
            )
        self._make_bot = make_bot
        self.reset(0, None)

    def reset(self, seat: int, seed: int | None) -> None:
        """Have a new bot made for the next move."""
        self._seed = seed
        self._bots: dict[Any, tuple[SpielGame, Any]] = {}  # by rules and seat

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bots": {}}  # most bots can be neither copied nor pickled

    def act(self, game: Game) -> int:
        """The bot's move, in a state whose hidden part is dealt afresh."""
        key, seed = (game.rules, game.current_player), seed_bits(self._seed) % 2**31
        if key not in self._bots:
            spiel_game = SpielGame({}, game.rules)
            self._bots[key] = spiel_game, self._make_bot(spiel_game, game.current_player, seed)
        spiel_game, bot = self._bots[key]
        state = spiel_game.state_from(game.determinize(seed ^ (game.key() % 2**63)))
        if isinstance(bot, pyspiel.MCTSBot):  # its own `step` crashes on any game in Python
            return int(pyspiel.Bot.step(bot, state))
        return int(bot.step(state))


class AgentBot(pyspiel.Bot):
    """An agent as an OpenSpiel bot. It is shown the game with the hidden part dealt afresh.

    Args:
        agent: an agent, which is copied; or its name, as for `potion_agents.load`.
        seed: of the agent, and of what it is shown in place of the hidden part.
    """

    def __init__(self, agent: Agent | FilePath, seed: int | None = None) -> None:
        super().__init__()
        if isinstance(agent, str | os.PathLike):
            agent = load_agent(agent)
        self._agent = copy_if_possible(require_agent(agent, "agent"))
        self._rng = np.random.default_rng(seed_bits(seed) % 2**64)
        self._seated = False

    def restart(self) -> None:
        """Have the agent reset before its next move, when its seat is known."""
        self._seated = False

    def restart_at(self, state: SpielState) -> None:
        """The same."""
        self.restart()

    def step(self, state: SpielState) -> int:
        """The agent's action."""
        game = state.game.determinize(int(self._rng.integers(2**63)))
        if not self._seated and hasattr(self._agent, "reset"):
            self._agent.reset(game.current_player, int(self._rng.integers(2**63)))
        self._seated = True
        return game._number(self._agent.act(game))
