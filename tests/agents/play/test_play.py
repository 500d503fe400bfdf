"""`potion play` and `potion replay`: the server, the terminal, and the page in a real browser."""

import io
import mimetypes
import os
import shutil
import sys

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from potion_agents.cli import main
from potion_agents.play import views
from potion_agents.play.server import play_app
from potion_agents.play.session import Session
from potion_env import Record, Rules
from support import played, position, serving, with_other_secrets


def client_for(session, folder=None):
    return TestClient(play_app(session, folder), base_url="http://127.0.0.1:8642")


@pytest.fixture
def client(tmp_path):
    return client_for(Session(["human", "greedy"], Rules(), 0, {}), tmp_path)


def test_other_hosts_and_origins_are_refused(client):
    assert client.get("/api/state", headers={"origin": "http://127.0.0.1:8642"}).status_code == 200
    assert client.get("/", headers={"host": "localhost:8642"}).status_code == 200
    for header in (
        {"host": "evil.example"},
        {"origin": "http://127.0.0.1:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert client.get("/api/state", headers=header).status_code == 403
        assert client.post("/api/save", headers=header).status_code == 403


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("move", {"version": 0, "move": "a1"}, "not legal"),
        ("move", {"version": 5, "move": "draft 1"}, "moved on"),
        ("move", {"version": 0}, "not an agent's move"),
        ("undo", {}, "no move"),
        ("new", {"seats": ["human", "os:getcwd"], "rules": {}}, "unknown player"),
        ("new", {"seats": ["human", "planner:samples=256"], "rules": {}}, "unknown player"),
        ("new", {"seats": ["human"] * 2, "rules": {"tiles": "tiles.csv"}}, "unknown key 'tiles'"),
        ("new", {"seats": ["human", "ppo"], "rules": {"mandragora": True}}, "base game"),
    ],
)
def test_a_refused_request_changes_nothing(client, route, body, cause):
    before = client.get("/api/state").json()
    assert cause in client.post(f"/api/{route}", json=body).json()["error"]
    assert client.get("/api/state").json() == before


def test_the_page_starts_whatever_the_system_says_of_its_files(client, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    types = [client.get(path).headers["content-type"] for path in ("/", "/main.js", "/style.css")]
    assert types == [f"text/{kind}; charset=utf-8" for kind in ("html", "javascript", "css")]


def test_nothing_hidden_reaches_the_page():
    session = Session(["human"] * 5, Rules(5, ectoplasm=True), 0, {})
    for _ in range(14):
        session.play(session.hint()[1])
    answers, game = [], session.record.game
    for secrets in (game, with_other_secrets(game)):
        session.record = Record(secrets)
        answers.append(
            [client_for(session).get("/api/state").text, client_for(session).post("/api/hint").text]
        )
    assert answers[0] == answers[1]


def test_an_explosion_is_sent_blast_by_blast():
    motion = views.motion(played(position(["YKYYRYKBB"])), "a5")
    assert motion["blasts"] == [["a5"], ["a3", "a4", "a6"], ["a2", "a7"]]
    assert motion["rolls"]["a2"] == 6 * 40


def test_the_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("e9\nDraft 1\nundo\nhint\ndraft 2\nsave\n"))
    assert main(["play", "greedy", "--terminal", "--seed", "0", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "'e9' is not the name of an action" in printed
    assert "champion would play draft" in printed
    moves = Record.load(next(tmp_path.iterdir())).moves
    assert (len(moves), moves[0].name) == (3, "draft 2")


def test_the_terminal_saves_the_game_when_an_agent_fails(tmp_path, capsys):
    assert main(["play", "greedy", "math:sqrt", "--terminal", "--out", str(tmp_path)]) == 1
    assert "math:sqrt failed: TypeError" in capsys.readouterr().err
    assert len(Record.load(next(tmp_path.iterdir())).moves) == 1


@pytest.fixture
def page():
    chromium = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not chromium and not os.environ.get("POTION_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or problems.append(r.url),
        )
        yield page
    assert problems == []


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page.locator(".legal").evaluate_all("all => all.map(each => each.dataset.name)")


@pytest.mark.slow
def test_a_whole_game_by_clicking_and_its_replay(page, tmp_path):
    with serving(
        "play", "human", "greedy", "--seed=3", "--countdown=1", "--out", tmp_path
    ) as address:
        page.goto(address)
        page.select_option("#pace", "instant")
        page.locator(".legal").first.press("Enter")
        moves = settled(page)
        page.keyboard.press("u")
        expect(page.locator(".legal")).to_have_count(4)
        page.click("[data-name='draft 1']")
        assert settled(page) == moves
        page.reload()
        assert settled(page) == moves
        page.click(".legal")

        settled(page)
        page.hover("[data-name=c4]")
        expect(page.locator("#message")).to_contain_text("c4 takes")
        expect(page.locator(".taken[data-name=c4]")).to_have_count(1)
        page.focus("[data-name=c4]")
        page.keyboard.press("ArrowUp")
        expect(page.locator("[data-name=c5]")).to_be_focused()

        while moves := settled(page):
            drinks = [move for move in moves if move.startswith("drink")]
            if not drinks:
                page.click("#hint")
            page.click(f"[data-name='{drinks[0]}']" if drinks else ".hinted")
        expect(page.locator("#status")).to_have_text("Player wins")
        page.click("#save")
        expect(page.locator("#message")).to_contain_text("potion replay")

    (path,) = tmp_path.iterdir()
    record = Record.load(path)
    assert record.game.winners == [0]
    assert len(record.game.desks[0].drunk) > 2
    record.names[1] = "<img src=x>"
    record.save(path)
    with serving("replay", path) as address:
        page.goto(address)
        expect(page.locator("#chart polyline")).to_have_count(2)
        expect(page.locator("#log")).to_contain_text("<img src=x>: draft")
        expect(page.locator("#log em").first).to_contain_text("champion: ")
        expect(page.locator("img")).to_have_count(0)
        page.click("#forward")
        expect(page.locator("#message")).to_contain_text("Move 2 of")
        page.locator("#position").press("End")
        expect(page.locator("#status")).to_have_text("Player wins")
