"""What the page can ask for. Each request names the game, and the moves, that its page shows."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from fastapi import APIRouter

from potion_env import KINDS, Game, Record, Rules
from potion_env.rules import OPTIONS
from potion_env.utils.checks import keyed, whole

from . import coaching, kept, views
from .replay import Replay
from .seating import with_person_at
from .session import Session, save_record

Json = dict[str, Any]

_PAGE_OPTIONS = [name for name in OPTIONS if name not in ("players", "tiles")]  # never a path


@dataclasses.dataclass
class Shown:
    game: str
    moves: list[str]


@dataclasses.dataclass
class Moving(Shown):
    move: str | None = None  # a person's; without one, the agent moves


@dataclasses.dataclass
class Moment(Shown):
    at: int  # after so many of the moves


@dataclasses.dataclass
class Setup:
    seats: list[str]
    rules: Json


class Behind(Exception):
    """The game has moved on since the page was drawn. It gets the state, and nothing is done."""

    def __init__(self, session: Session) -> None:
        self.state = _state(session) | {"behind": True}


def _state(session: Session) -> Json:
    record, rules = session.record, session.rules.to_dict()
    return views.board_state(record.game, record.names, not session.agent_to_move) | {
        **views.story_state(record.game, session.story),
        "game": session.id,
        "names": record.names,
        "log": views.log(record),
        "agent_to_move": session.agent_to_move,
        "can_undo": session.last_human_move is not None,
        "can_redo": session.can_redo,
        "played": session.played,
        "warning": session.warning,
        "setup": {
            "seats": session.seats,
            "players": list(dict.fromkeys([*session.players.choices, *session.seats])),
            "kinds": KINDS,
            "rules": {name: rules[name] for name in _PAGE_OPTIONS},
        },
    }


class Routes:
    """They are coroutines, so they run one at a time."""

    def __init__(self, first: Session, folder: Path, reviewing: bool) -> None:
        self._folder, self._players = folder, first.players
        self._sessions: dict[str, Session] = {}
        self._reviewed = first.id if reviewing else None
        self._latest = self._add(first).id
        self._replay = functools.lru_cache(maxsize=8)(self._new_replay)

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/api")
        router.add_api_route("/state", self.state)
        router.add_api_route("/others", self.others)
        for route in (
            self.move, self.undo, self.redo, self.hint, self.save, self.new,
            self.judge, self.review, self.branch,
        ):  # fmt: skip
            router.add_api_route(f"/{route.__name__}", route, methods=["POST"])
        return router

    def _add(self, session: Session) -> Session:
        session.keep()
        self._sessions[session.id] = session
        return session

    def _session(self, game: str) -> Session:
        known = self._sessions.get(game)
        self._sessions[game] = known.up_to_date() if known else Session.resume(game, self._players)
        return self._sessions[game]

    def _as_shown(self, shown: Shown) -> Session:
        (session := self._session(shown.game)).recover(shown.moves)
        if session.moves != shown.moves:
            raise Behind(session)
        return session

    def _changed(self, session: Session) -> Json:
        self._latest = session.id
        return _state(session)

    async def state(self, game: str = "") -> Json:
        """A page that names no game gets the command's record, or else the game last played."""
        state = _state(self._session(game or self._reviewed or self._latest))
        return state | {"review": not game and self._reviewed is not None}

    async def others(self, game: str) -> list[kept.Entry]:
        return kept.latest(but=game)

    # Playing

    async def move(self, shown: Moving) -> Json:
        session = self._as_shown(shown)
        before = session.record.game
        if shown.move is None:
            session.advance()
        else:
            session.play(shown.move)
        return self._changed(session) | views.motion(before, session.moves[-1])

    async def undo(self, shown: Shown) -> Json:
        (session := self._as_shown(shown)).undo()
        return self._changed(session)

    async def redo(self, shown: Shown) -> Json:
        (session := self._as_shown(shown)).redo()
        return self._changed(session)

    async def hint(self, shown: Shown) -> Json:
        return {"lines": coaching.hint(self._as_shown(shown).record)}

    async def save(self, shown: Shown) -> Json:
        """Not as a download, since a record shows what is hidden."""
        record = self._session(shown.game).record_of(shown.moves)
        return {"path": str(save_record(record, self._folder))}

    async def new(self, setup: Setup) -> Json:
        options = keyed(setup.rules, "rules", _PAGE_OPTIONS)
        tiles = self._session(self._latest).rules.tiles
        game = Game(Rules(players=len(setup.seats), tiles=tiles, **options))
        session = Session(Record(game), setup.seats, self._players).seat_agents()
        return self._changed(self._add(session))

    # Reviewing

    def _new_replay(self, game: str, *moves: str) -> Replay:
        return Replay(self._session(game).record_of(moves))

    async def judge(self, shown: Shown) -> Json:
        return self._replay(shown.game, *shown.moves).judge_next()

    async def review(self, moment: Moment) -> Json:
        return self._replay(moment.game, *moment.moves).state(moment.at)

    async def branch(self, moment: Moment) -> Json:
        """A game of its own from that moment, with a person in the seat that is to move."""
        reviewed = self._session(moment.game)
        opening = reviewed.record_of(moment.moves[: whole(moment.at, "at", 0, len(moment.moves))])
        seats = with_person_at(reviewed.seats, opening.game.current_player)
        return self._changed(self._add(Session(opening, seats, self._players)))
