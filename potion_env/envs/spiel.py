"""The game as an OpenSpiel game. Importing this registers it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pyspiel

from ..engine.cpu import calls
from ..engine.ending import WIN
from ..engine.state import MAX_HOLES, MAX_PLAYERS, MAX_TILES, REACH
from ..game import Game
from ..render.prompt import legal_moves, position
from ..rules import PRINTED_POINTS, Rules
from ..spaces.actions import NAMES
from ..spaces.layout import observation_size

# OpenSpiel's parameters cannot be None, so these stand for it.
_UNSET = {"kinds": "", "countdown": 0, "tiles": "", "mandragora": False, "professors": ""}
_PARAMETERS = {
    "players": 2,
    "skills": Rules.skills,
    "auto_place": True,
    "max_rounds": Rules.max_rounds,
    "ectoplasm": False,
    **PRINTED_POINTS,
    **_UNSET,
}
# These would break a game's string, so in the path of a tile table they are written as in a URL.
_ESCAPES = {ord(sign): f"%{ord(sign):X}" for sign in ",()="}
# A game opens with a chance node for each byte of its seed, which decides all that is random in it.
_SEED_BYTES = 4
_BYTE_OUTCOMES = [(byte, 1 / 256) for byte in range(256)]

GAME_TYPE = pyspiel.GameType(
    short_name="potion_explosion",
    long_name="Potion Explosion",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=False,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_PARAMETERS,
)


def _rules_of(parameters: Mapping[str, Any]) -> Rules:
    options = {name: value for name, value in parameters.items() if value != _UNSET.get(name)}
    if "tiles" in options and not Path(options["tiles"]).expanduser().exists():
        options["tiles"] = unquote(options["tiles"])  # it comes from a game's string
    return Rules(**options)


def _parameters_of(rules: Rules) -> dict[str, Any]:
    """Without the tile table. Spaces join names, since commas would break a game's string."""
    options = {
        name: value
        for name, value in rules.to_dict().items()
        if name != "tiles" and value is not None
    }
    return {name: " ".join(v) if isinstance(v, list) else v for name, v in options.items()}


def _most_actions(rules: Rules) -> int:
    for_a_tile = 1 + MAX_HOLES + 2 + REACH + 1  # draw it, fill it, drink and repeat, mark, done
    for_a_turn = 6  # the pick, Little Help and its mark, the keep, two Exchanges
    tiebreak_picks = 200  # each takes a marble
    return MAX_TILES * for_a_tile + rules.max_rounds * rules.players * for_a_turn + tiebreak_picks


class _Cloned(Game):
    """OpenSpiel clones a state by deep copies of its attributes. This one shares its rules."""

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()


class SpielGame(pyspiel.Game):
    def __init__(self, parameters: Mapping[str, Any], rules: Rules | None = None) -> None:
        self.rules = rules = rules or _rules_of(parameters)
        info = pyspiel.GameInfo(
            num_distinct_actions=rules.num_actions,
            max_chance_outcomes=len(_BYTE_OUTCOMES),
            num_players=rules.players,
            min_utility=-1 / (rules.players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=_most_actions(rules),
        )
        path = parameters.get("tiles", "").translate(_ESCAPES)
        super().__init__(GAME_TYPE, info, _parameters_of(rules) | ({"tiles": path} if path else {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get_parameters(), self.rules)  # OpenSpiel's would lose `rules`

    def new_initial_state(self) -> "SpielState":
        return SpielState(self)

    def state_from(self, game: Game) -> "SpielState":
        """A state that goes on from a copy of the game, with no history."""
        if game.rules != self.rules:
            raise ValueError("the game has other rules than this OpenSpiel game")
        state = SpielState(self)
        state._begin(game)
        return state

    def max_chance_nodes_in_history(self) -> int:
        return _SEED_BYTES

    def make_py_observer(self, kind: Any = None, parameters: Any = None) -> "_Observer":
        if isinstance(kind, dict):  # OpenSpiel passes the parameters first if there is no kind
            kind, parameters = None, kind
        if parameters:
            raise ValueError(f"observations take no parameters, but got {parameters}")
        return _Observer(self.rules, kind)


class SpielState(pyspiel.State):
    def __init__(self, game: SpielGame) -> None:
        super().__init__(game)
        self._seed = b""
        self._game: Game | None = None  # until the seed is complete
        self._seen = ""  # the key of each board so far, and the actions between them

    def __reduce__(self) -> tuple[Any, ...]:
        """OpenSpiel's own would load the game by its name, and read the tile table again."""
        return _restored_state, (self.get_game(), self.serialize())

    def __deepcopy__(self, memo: object) -> "SpielState":
        return self.clone()  # type: ignore[no-any-return]

    @property
    def game(self) -> Game:
        """A copy of the game. Like a clone, it holds what is hidden."""
        if self._game is None:
            raise ValueError("the game is not dealt yet: apply outcomes of the chance nodes first")
        return Game._of(self._game.rules, self._game.copy()._structs)

    def _begin(self, game: Game) -> None:
        self._game = _Cloned._of(game.rules, game.copy()._structs)
        self._seen = f"{game.key():x}"

    def current_player(self) -> int:
        if self._game is None:
            return int(pyspiel.PlayerId.CHANCE)
        return int(pyspiel.PlayerId.TERMINAL) if self._game.is_over else self._game.current_player

    def is_terminal(self) -> bool:
        return self._game is not None and self._game.is_over

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return _BYTE_OUTCOMES.copy() if self._game is None else []

    def _legal_actions(self, player: int) -> list[int]:
        return self._game.legal_actions() if self._game else []

    def _apply_action(self, action: int) -> None:
        if self._game is not None:
            self._game.play(action)
            self._seen += f" {action} {self._game.key():x}"
            return
        self._seed += bytes([action])
        if len(self._seed) == _SEED_BYTES:
            self._begin(Game(self.get_game().rules, seed=int.from_bytes(self._seed)))

    def _action_to_string(self, player: int, action: int) -> str:
        return f"seed byte {action}" if player == pyspiel.PlayerId.CHANCE else NAMES[action]

    def returns(self) -> list[float]:
        totals = np.zeros((1, self.num_players()))
        if self._game is not None:
            calls.standings(self._game._structs, WIN, totals)
        return totals[0].tolist()  # type: ignore[no-any-return]

    def resample_from_infostate(self, player: int, uniform: Callable[[], float]) -> "SpielState":
        """It has no history, since that would hold the true seed."""
        state = SpielState(self.get_game())
        if self._game is not None:
            state._game, state._seen = self._game.determinize(int(uniform() * 2**53)), self._seen
        return state

    def __str__(self) -> str:
        if self._game is None:
            return "Not dealt yet."
        return f"{position(self._game)}\nLegal moves: {legal_moves(self._game)}"


def _restored_state(game: SpielGame, serialised: str) -> SpielState:
    return game.deserialize_state(serialised)  # type: ignore[no-any-return]


class _Observer:
    """All that is seen is public. With perfect recall, there is only a string."""

    def __init__(self, rules: Rules, kind: Any) -> None:
        self._recalls, self._public = (
            bool(kind and kind.perfect_recall),
            not kind or kind.public_info,
        )
        has_tensor = self._public and not self._recalls
        self.tensor = np.zeros(observation_size(rules), np.float32) if has_tensor else None
        self.dict = {"observation": self.tensor} if has_tensor else {}

    def set_from(self, state: SpielState, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = 0 if state._game is None else state._game.observe(player)

    def string_from(self, state: SpielState, player: int) -> str:
        if not self._public:
            return ""
        return f"player_{player} sees: {state._seen if self._recalls else state}"


pyspiel.register_game(GAME_TYPE, SpielGame)
