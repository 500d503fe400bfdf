"""The local web server. It answers only its own page, on this machine."""

import socket
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from potion_env.utils.checks import whole

from ..user_code import activity
from .routes import Behind, Routes
from .session import Session

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Windows takes these from its registry, where other programs often get them wrong.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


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


def make_app(session: Session, folder: Path, reviewing: bool = False) -> FastAPI:
    """The page opens on that game or, if `reviewing`, on its review. It saves to `folder`."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(_guard)
    for error in (ValueError, RuntimeError, OSError):
        app.add_exception_handler(error, lambda _, error: _refusal(400, error))
    app.exception_handler(Behind)(lambda _, behind: JSONResponse(behind.state, 409))
    app.include_router(Routes(session, folder, reviewing).router())
    app.mount("/", _Page(directory=Path(__file__).with_name("static"), html=True))
    return app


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
