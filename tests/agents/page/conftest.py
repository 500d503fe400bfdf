"""Real browsers, and a server for them."""

import os
import shutil
import socket
import threading

import pytest
import uvicorn
from browsing import LAPTOP, PROGRAMS, settle
from playwright.sync_api import sync_playwright

from potion_agents.play.seating import Players
from potion_agents.play.server import make_app
from potion_agents.play.session import Session
from potion_env import Record
from support import session_at


@pytest.fixture
def engine():
    return "chromium"


@pytest.fixture(scope="module")
def launch():
    def browser(engine):
        program = next(filter(None, map(shutil.which, PROGRAMS[engine])), None)
        if not program and not os.environ.get("POTION_REQUIRE_BROWSER"):
            pytest.skip(f"{engine} is not on the PATH")
        if engine not in running:
            channel = "moz-firefox" if engine == "firefox" else None  # not Playwright's own build
            running[engine] = playwright[engine].launch(executable_path=program, channel=channel)
        return running[engine]

    running = {}
    with sync_playwright() as playwright:
        yield browser


@pytest.fixture
def page(launch, engine):
    with launch(engine).new_context(viewport=LAPTOP, has_touch=engine == "chromium") as context:
        problems = []
        context.set_default_timeout(120_000)  # the first hint may have to compile
        context.on("weberror", lambda error: problems.append(error.error))
        context.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or problems.append(r.url),
        )
        yield context.new_page()
    assert problems == []


class Visits:
    """Serves a game or a record, and opens it in the page. For a game, it gives the session."""

    def __init__(self, page, folder):
        self.page, self.folder, self.port, self.thread = page, folder, 0, None

    def __call__(self, shown, *agents, pace="instant"):
        self.page.goto("about:blank")
        session = self.restart(shown, *agents)
        self.page.goto(self.address)
        self.page.select_option("#pace", pace)
        settle(self.page)
        return session

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}/"

    def restart(self, shown, *agents):
        """On the same port, with nothing left of the last server but its files."""
        self.stop()
        if reviewing := isinstance(shown, Record):
            session = Session(shown, Players({}).seats_in(shown), Players({}), names=shown.names)
        else:
            session = session_at(shown, *agents)
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        app = make_app(session, self.folder, reviewing)
        self.server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        self.thread = threading.Thread(target=self.server.run, args=[[listener]])
        self.thread.start()
        return session

    def stop(self):
        if self.thread:
            self.server.should_exit = True
            self.thread.join()

    def second_tab(self):
        tab = self.page.context.new_page()
        tab.goto(self.address)
        settle(tab)
        return tab


@pytest.fixture
def visit(page, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))  # so no other game is offered
    visits = Visits(page, tmp_path)
    yield visits
    visits.stop()
