"""`potion play` and `potion replay`: the server and the terminal."""

import io
import itertools
import mimetypes
import re
import sys
from collections import Counter

import pytest
from fastapi.testclient import TestClient

from potion_agents import analyse, review
from potion_agents.cli import main
from potion_agents.play import coaching, views
from potion_agents.play.server import play_app, replay_app
from potion_agents.play.session import Session
from potion_env import Game, Record, Rules
from support import (
    DATA,
    SLOW_VARIANTS,
    VARIANTS,
    midgame,
    played,
    position,
    session_at,
    walk,
    with_other_secrets,
)


def marbles_in(svg):
    return Counter(re.findall(r"<title>[\w ]+, (\w+)</title>", svg))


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
        ("new", {"seats": ["human", "gumbel"], "rules": {"mandragora": True}}, "base game"),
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
    game, answers = midgame(moves=40, players=5, ectoplasm=True), []
    for secrets in (game, with_other_secrets(game)):
        client = client_for(session_at(secrets))
        answers.append(
            [client.get("/api/state").json() | {"game": None}, client.post("/api/hint").json()]
        )
    assert answers[0] == answers[1] and answers[0][1]["lines"]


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


def test_a_hint_is_the_analysis_and_numbers_marbles_where_they_lie_now():
    start = position(["KRBRYKB", "", "", "", "Y"], {"brewing": ["wisdom-4"], "held": ""})
    game = played(start)
    answer = client_for(session_at(game)).post("/api/hint").json()
    assert [line["moves"] for line in answer["lines"]] == [line.moves for line in analyse(game, 3)]
    assert answer["move"] == answer["lines"][0]["moves"][0]

    # After a1 has gone, the blue that was in a3 is picked as a2.
    view = coaching.line_view(game, ["help", "a1", "a2"], [], ["Ann", "Bob"])
    assert [step["numbered"] for step in view["steps"]] == [["a1"], ["a3"]]
    assert [step["takes"] for step in view["steps"]] == [["a1"], ["a1", "a2", "a3"]]


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_a_lines_boards_show_no_marble_that_is_not_in_view_now(variant):
    game, names = Game(seed=2, **VARIANTS[variant]), list("abcdef")
    for step, _ in zip(range(60), walk(game, greedy=1), strict=False):
        if step % 10 == 9:
            now = marbles_in(views.board_state(game, names, False)["dispenser"])
            for line in coaching.hint(Record(game))["lines"]:
                for panels in [*line["steps"], line["end"]]:
                    assert marbles_in(panels["dispenser"]) <= now


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_each_move_has_its_own_clicks_and_they_are_on_the_board(variant):
    game, names = Game(seed=1, auto_place=False, **VARIANTS[variant]), list("abcdef")
    for step, _ in enumerate(walk(game, greedy=0.6)):
        if step % 5 == 0:
            state = views.board_state(game, names, True)
            panels = state["dispenser"] + state["supply"] + state["desks"][game.current_player]
            there = Counter(re.findall(r'data-name="(.*?)"', panels))
            there.update(choice["clicks"][-1] for choice in state["choices"] if choice["label"])
            clicks = [Counter(choice["clicks"]) for choice in state["choices"]]
            assert len(clicks) == len(game.legal_actions())
            assert all(each <= there for each in clicks)
            assert not any(one <= other for one, other in itertools.permutations(clicks, 2))


def test_only_a_finished_game_is_reviewed(client):
    assert "once it is over" in client.get("/api/review/state").json()["error"]


def test_a_replay_has_the_review_of_the_command():
    record = Record.load(DATA / "record-v1.json").first(30)
    server = TestClient(replay_app(record), base_url="http://127.0.0.1:8642")
    assert server.post("/api/review/progress").json() == {"done": 1, "total": 30}
    state, turns = server.get("/api/state").json(), review(record).turns
    assert [(t["grade"], t["points_lost"]) for t in state["turns"]] == [
        (turn.grade, turn.points_lost) for turn in turns
    ]
    assert len(state["differences"]) == sum(turn.grade != "good" for turn in turns) > 0
    for at, better in state["differences"].items():
        assert better != record.moves[int(at)].name
        record.first(int(at)).play(better)
    assert server.post("/api/review/progress").json() == {"done": 30, "total": 30}


def test_a_game_counts_as_saved_until_the_next_move(client):
    def saved():
        return client.get("/api/state").json()["saved"]

    assert saved()
    client.post("/api/move", json={"version": 0, "move": "draft 1"})
    assert not saved()
    save(client, client.get("/api/state").json())
    assert saved()


def save(client, shown):
    moves = [entry["move"] for entry in shown["log"]]
    return client.post("/api/save", json={"game": shown.get("game"), "moves": moves})


@pytest.mark.parametrize("since", ["restart", "new", "undo"])
def test_save_writes_the_game_that_its_tab_shows(since, tmp_path):
    client = client_for(session := Session(["human"] * 2, Rules(), 0, {}), tmp_path)
    for version, action in zip(range(40), walk(Game(seed=0)), strict=False):
        move = {"version": version, "move": Game().action_names[action]}
        shown = client.post("/api/move", json=move).json()
    played_so_far = session.record.to_dict()
    if since == "restart":
        client = client_for(Session(["human", "greedy"], Rules(), None, {}), tmp_path)
    else:
        client.post(f"/api/{since}", json={"seats": ["human"] * 2, "rules": {}})
    assert Record.load(save(client, shown).json()["path"]).to_dict() == played_so_far
    assert "Not saved" in save(client, shown | {"game": "../" + shown["game"]}).json()["error"]
