"""The local web server. It answers only its own page, on this machine."""

import dataclasses
import socket
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Body, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from potion_env import KINDS, Record, Rules
from potion_env.rules import OPTIONS
from potion_env.utils.checks import keyed, whole

from ..user_code import activity
from . import coaching, deals, views
from .replay import Replay
from .session import Session, save_record

HOST = "127.0.0.1"
_PAGE_OPTIONS = [name for name in OPTIONS if name not in ("players", "tiles")]  # never a path
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Windows takes these from its registry, where other programs often get them wrong.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}

Json = dict[str, Any]


def _refusal(status: int, reason: object) -> JSONResponse:
    return JSONResponse({"error": str(reason)}, status)


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Other sites can make a browser send requests here, even under a host name of their own."""
    host = request.headers.get("host", "")
    if host.partition(":")[0] not in (HOST, "localhost"):
        return _refusal(403, f"this server answers only as {HOST} or localhost")
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}" or (
        foreign and request.url.path != "/"
    ):
        return _refusal(403, "this server answers only its own page")
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response


@dataclasses.dataclass
class _Playing:
    """The routes of `potion play`. They are coroutines, so they run one at a time."""

    session: Session
    folder: Path
    version: int = 0  # counts changes, so that a second tab or a double click cannot move twice
    _replay: Replay | None = None  # of the finished game

    def __post_init__(self) -> None:
        self._game = deals.keep(self.session.record)

    async def state(self) -> Json:
        session, record = self.session, self.session.record
        rules = session.rules.to_dict()
        return views.board_state(record.game, record.names, not session.agent_to_move) | {
            **views.story_state(record.game, session.story),
            "mode": "play",
            "game": self._game,
            "version": self.version,
            "names": record.names,
            "log": views.log(record),
            "agent_to_move": session.agent_to_move,
            "can_undo": session.last_human_move is not None,
            "saved": session.is_saved,
            "setup": {
                "seats": session.seats,
                "players": session.choices,
                "kinds": KINDS,
                "rules": {name: rules[name] for name in _PAGE_OPTIONS},
            },
        }

    def _require(self, version: int) -> None:
        if version != self.version:
            raise ValueError("the game has moved on since this page was drawn")

    async def _changed(self) -> Json:
        self.version, self._replay = self.version + 1, None
        return await self.state()

    async def move(
        self, version: Annotated[int, Body()], move: Annotated[str | None, Body()] = None
    ) -> Json:
        """Play a person's move or, given none, let the agent move."""
        self._require(version)
        before = self.session.record.game
        if move is None:
            self.session.advance()
        else:
            self.session.play(move)
        return await self._changed() | views.motion(before, self.session.record.moves[-1].name)

    async def undo(self) -> Json:
        self.session.undo()
        return await self._changed()

    async def new(
        self, seats: Annotated[list[str], Body()], rules: Annotated[Json, Body()]
    ) -> Json:
        options = keyed(rules, "rules", _PAGE_OPTIONS)
        chosen = Rules(players=len(seats), tiles=self.session.rules.tiles, **options)
        self.session = Session(seats, chosen, None, self.session.named)
        self._game = deals.keep(self.session.record)
        return await self._changed()

    async def hint(self) -> Json:
        return coaching.hint(self.session.record) | {"version": self.version}

    async def save(self, game: Annotated[str, Body()], moves: Annotated[list[str], Body()]) -> Json:
        """The game that the page shows. Not as a download, since a record shows what is hidden."""
        if game == self._game and moves == [move.name for move in self.session.record.moves]:
            return {"path": str(self.session.save(self.folder))}
        return {"path": str(save_record(deals.replayed(game, moves), self.folder))}

    def replay(self) -> Replay:
        if not self.session.record.game.is_over:
            raise ValueError("the game can be reviewed once it is over")
        self._replay = self._replay or Replay(self.session.record)
        return self._replay


class _Page(StaticFiles):
    def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        response.headers["Content-Type"] = f"{_TYPES[Path(full_path).suffix]}; charset=utf-8"
        return response


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: Any) -> None:
        """uvicorn waits for its requests to end, which that of a hung agent never does."""
        super().handle_exit(sig, frame)
        if calls := activity.in_this_process():
            print(*activity.describe(calls), file=sys.stderr)
            raise RuntimeError("the server is stopping")


def _app(routes: APIRouter) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.middleware("http")(_guard)
    for error in (ValueError, RuntimeError, OSError):
        app.add_exception_handler(error, lambda _, error: _refusal(400, error))
    app.include_router(routes, prefix="/api")
    app.mount("/", _Page(directory=Path(__file__).with_name("static"), html=True))
    return app


def _review_routes(mode: str, replay: Callable[[], Replay]) -> APIRouter:
    """Both commands have these. Only in `potion replay` is the review also the `/state`."""
    routes = APIRouter()

    @routes.get("/mode")
    async def which() -> Json:
        return {"mode": mode}

    @routes.post("/review/progress")
    async def progress() -> Json:
        return replay().judge_next()

    @routes.get("/review/state")
    async def state(at: int = 0) -> Json:
        return replay().state(at)

    if mode == "replay":
        routes.add_api_route("/state", state)
    return routes


def play_app(session: Session, folder: Path) -> FastAPI:
    playing = _Playing(session, folder)
    routes = _review_routes("play", playing.replay)
    routes.add_api_route("/state", playing.state)
    for route in (playing.move, playing.undo, playing.new, playing.hint, playing.save):
        routes.add_api_route(f"/{route.__name__}", route, methods=["POST"])
    return _app(routes)


def replay_app(record: Record) -> FastAPI:
    replay = Replay(record)
    return _app(_review_routes("replay", lambda: replay))


def serve(app: FastAPI, port: int | None, open_browser: bool) -> None:
    """With no port given, 8642 or else any free one."""
    try:
        listener = socket.create_server(
            (HOST, 8642 if port is None else whole(port, "port", 0, 65535))
        )
    except OSError as error:
        if port is not None:
            raise OSError(f"cannot listen on port {port}: {error.strerror}") from None
        listener = socket.create_server((HOST, 0))
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    print(f"Open {address} (Ctrl-C stops the server)", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    _Server(uvicorn.Config(app, log_level="warning")).run([listener])
