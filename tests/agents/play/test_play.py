"""`potion play` and `potion replay`: the server and the terminal."""

import io
import itertools
import mimetypes
import re
import shutil
import sys
from collections import Counter

import pytest
from fastapi.testclient import TestClient

from potion_agents import analyse, review
from potion_agents.analysis.decision import Spelled
from potion_agents.cli import main
from potion_agents.play import coaching, kept, views
from potion_agents.play.seating import Players
from potion_agents.play.server import make_app
from potion_agents.play.session import Session
from potion_agents.play.terminal import play_in_terminal
from potion_env import Game, Record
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
    return TestClient(make_app(session, folder), base_url="http://127.0.0.1:8642")


def post(client, route, state=None, **more):
    """As a page that shows this state, by default the current one."""
    state = state or client.get("/api/state").json()
    shown = {"game": state["game"], "moves": [entry["move"] for entry in state["log"]]}
    return client.post(f"/api/{route}", json=shown | more).json()


@pytest.fixture(autouse=True)
def no_kept_games(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def client(tmp_path):
    return client_for(session_at(Game(seed=0), "greedy"), tmp_path)


@pytest.fixture
def terminal(tmp_path, monkeypatch, capsys):
    """Types into `potion play`, then saves. It gives that record, and all that was printed."""

    def run(*arguments, typed=()):
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join([*typed, "save"])))
        assert main(["play", *map(str, arguments), "--terminal", "--out", str(tmp_path)]) == 0
        printed = "".join(capsys.readouterr())
        return Record.load(re.findall(r"Saved (.*\.json)", printed)[-1]), printed

    return run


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
        ("move", {"move": "a1"}, "not legal"),
        ("move", {}, "not an agent's move"),
        ("move", {"game": "0" * 16}, "not among those kept"),
        ("save", {"game": "../games"}, "there is no game"),
        ("undo", {}, "no move"),
        ("redo", {}, "no move"),
        ("branch", {"at": 1}, "at must be"),
        ("new", {"seats": ["human", "os:getcwd"], "rules": {}}, "not loaded"),
        ("new", {"seats": ["human", "planner:samples=256"], "rules": {}}, "not loaded"),
        ("new", {"seats": ["human"] * 2, "rules": {"tiles": "tiles.csv"}}, "unknown key 'tiles'"),
        ("new", {"seats": ["human", "gumbel"], "rules": {"mandragora": True}}, "base game"),
    ],
)
def test_a_refused_request_changes_nothing(client, route, body, cause):
    before = client.get("/api/state").json()
    assert cause in post(client, route, **body)["error"]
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
        answers.append([client.get("/api/state").json() | {"game": None}, post(client, "hint")])
    assert answers[0] == answers[1] and answers[0][1]["lines"]


def test_an_explosion_is_sent_blast_by_blast():
    motion = views.motion(played(position(["YKYYRYKBB"])), "a5")
    assert motion["blasts"] == [["a5"], ["a3", "a4", "a6"], ["a2", "a7"]]
    assert motion["rolls"]["a2"] == 6 * 40


def test_the_terminal(terminal):
    typed = "e9", "Draft 1", "undo", "hint", "draft 2", "undo", "redo"
    record, printed = terminal("greedy", "--seed=0", typed=typed)
    assert "'e9' is not the name of an action" in printed
    assert "champion would play draft" in printed
    assert (len(record.moves), record.moves[0].name) == (3, "draft 2")

    resumed, printed = terminal("--players=3", typed=["resume"])
    assert "Type resume to go on with your last game. Player, greedy: move 4" in printed
    assert resumed.to_dict() == record.to_dict()


@pytest.mark.parametrize(
    ("names", "given", "seated"),
    [
        (["greedy", "Player"], [], ["greedy", "Player"]),
        (["Player 1", "Player 2"], [], ["Player 1", "Player 2"]),
        (["Player", "greedy-v1"], [], ["Player", "greedy-v1"]),
        (["Player", "math:sqrt"], [], ["Player", "champion"]),
        (["planner", "greedy"], [], ["Player", "greedy"]),
        (["Player", "greedy"], ["random"], ["Player", "random"]),
        (["Player 1", "Player 2"], ["random"], ["Player", "random"]),
        (["Player", "greedy"], ["human", "human"], ["Player 1", "Player 2"]),
    ],
)
def test_a_saved_game_goes_on(terminal, tmp_path, names, given, seated):
    whole = Record.load(DATA / "loss-above-chance.json")
    turn = names.index("Player") if "Player" in names else 0
    record = whole.first(next(n for n in range(60, 99) if whole.moves[n].seat == turn))
    record.names = names
    record.save(path := tmp_path / "game.json")
    again, printed = terminal(path, *given)
    assert (again.names, again.moves) == (seated, record.moves)
    assert ("champion plays for math:sqrt" in printed) == ("math:sqrt" in names)


@pytest.mark.parametrize("flag", ["--seed=1", "--ectoplasm", "--players=3"])
def test_a_saved_game_has_its_own_rules(flag, capsys):
    assert main(["play", str(DATA / "record-v1.json"), flag]) == 1
    assert f"{flag.partition('=')[0]} cannot apply" in capsys.readouterr().err


def test_a_saved_game_takes_no_more_players_than_it_has(capsys):
    assert main(["play", str(DATA / "loss-above-chance.json"), "human", "greedy", "greedy"]) == 1
    assert "has 2 players, but 3 are named" in capsys.readouterr().err


def test_the_terminal_saves_the_game_when_an_agent_fails(tmp_path, capsys):
    assert main(["play", "greedy", "math:sqrt", "--terminal", "--out", str(tmp_path)]) == 1
    assert "math:sqrt failed: TypeError" in capsys.readouterr().err
    assert len(Record.load(next(tmp_path.iterdir())).moves) == 1


def test_a_hint_is_the_analysis_and_numbers_marbles_where_they_lie_now():
    start = position(["KRBRYKB", "", "", "", "Y"], {"brewing": ["wisdom-4"], "held": ""})
    game = played(start)
    answer = post(client_for(session_at(game)), "hint")
    assert [line["moves"] for line in answer["lines"]] == [line.moves for line in analyse(game, 3)]

    # After a1 has gone, the blue that was in a3 is picked as a2.
    view = coaching.line_view(game, Spelled(["help", "a1", "a2"], [], 0), ["Ann", "Bob"])
    assert [step["numbered"] for step in view["steps"]] == [["help", "a1"], ["a3"]]
    assert [step["takes"] for step in view["steps"]] == [["a1"], ["a1", "a2", "a3"]]


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_a_lines_boards_show_no_marble_that_is_not_in_view_now(variant):
    game, names = Game(seed=2, **VARIANTS[variant]), list("abcdef")
    for step, _ in zip(range(60), walk(game, greedy=1), strict=False):
        if step % 10 == 9:
            now = marbles_in(views.board_state(game, names, False)["dispenser"])
            for line in coaching.hint(Record(game)):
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


def test_a_replay_has_the_review_of_the_command():
    record = Record.load(DATA / "record-v1.json").first(30)
    client = client_for(Session(record, ["human"] * len(record.names), Players({})))
    turns = review(record).turns
    assert [post(client, "judge")["done"] for _ in turns][-1] == 30
    assert [(t["grade"], t["points_lost"]) for t in post(client, "review", at=0)["turns"]] == [
        (turn.grade, turn.points_lost) for turn in turns
    ]
    marked = next(turn for turn in turns if turn.grade != "good")
    assert post(client, "review", at=marked.first_move)["better"]["steps"]


@pytest.mark.parametrize("recorded", [0, 40])
@pytest.mark.parametrize("restart", [False, True])
def test_save_writes_the_game_that_its_tab_shows(recorded, restart, tmp_path):
    opening = Record.load(DATA / "loss-above-chance.json").first(recorded)
    client = client_for(session := Session(opening, ["human"] * 2, Players({})), tmp_path)
    for _, action in zip(range(20), walk(session.record.game), strict=False):
        shown = post(client, "move", move=Game().action_names[action])
    played_so_far = session.record.to_dict()
    for _ in range(15 + recorded // 2):  # back into the recorded moves, and on by another way
        post(client, "undo")
    post(client, "move", move=Game().action_names[session.record.game.legal_actions()[-1]])
    if restart:
        client = client_for(session_at(Game()), tmp_path)
    assert Record.load(post(client, "save", shown)["path"]).to_dict() == played_so_far


def test_redo_brings_back_the_agents_moves_until_another_move_is_made():
    session = session_at(Game(seed=0), "random")
    while len(session.moves) < 40:
        names = session.record.game.action_names
        move = names[session.record.game.legal_actions()[0]]
        session.advance() if session.agent_to_move else session.play(move)
    reached = session.record.to_dict()
    for step in [session.undo] * 9 + [session.redo] * 9:
        step()
    assert (session.record.to_dict(), session.can_redo) == (reached, False)
    while session.moves:
        session.undo()
    session.play("draft 2")
    assert not session.can_redo


def test_two_commands_on_one_game_do_not_overwrite_each_other():
    first, second = (client_for(session_at(Game(seed=0))) for _ in range(2))
    shown = post(first, "move", move="draft 1")
    post(second, "move", shown, move="draft 2")
    answer = post(first, "move", shown, move="draft 3")
    assert (answer["behind"], answer["log"][-1]["move"]) == (True, "draft 2")


def test_the_terminal_does_not_overwrite_what_a_page_has_played(monkeypatch, capsys, tmp_path):
    client = client_for(session := session_at(Game(seed=0, players=3)))

    def typing():
        yield "draft 1"
        post(client, "move", move="draft 2")
        yield from ("draft 3", "draft 4", "quit")

    lines = typing()
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    play_in_terminal(Session.resume(session.id, session.players), tmp_path)
    assert "has gone on elsewhere" in capsys.readouterr().out
    assert session.up_to_date().moves == ["draft 1", "draft 2", "draft 4"]


@pytest.mark.parametrize("damage", ['{"format": 1, "no', '{"notes": {}}', "[]"])
def test_a_damaged_file_does_not_stop_a_running_game(damage, tmp_path):
    client = client_for(session := session_at(Game(seed=0)), tmp_path)
    shown = post(client, "move", move="draft 1")
    (path := kept.path_of(session.id)).write_text(damage)
    assert str(path) in post(client_for(session_at(Game())), "undo", shown)["error"]
    assert len(Record.load(post(client, "save")["path"]).moves) == 1
    post(client, "move", move="draft 2")
    assert len(Record.load(path).moves) == 2


def test_a_page_brings_back_the_moves_that_could_not_be_kept():
    client = client_for(session := session_at(Game(seed=0)))
    post(client, "move", move="draft 1")
    before = (path := kept.path_of(session.id)).read_bytes()
    shown = post(client, "move", move="draft 2")
    path.write_bytes(before)
    restarted = client_for(session_at(Game()))
    shown = post(restarted, "move", shown, move="draft 3")
    assert [move.name for move in Record.load(path).moves] == ["draft 1", "draft 2", "draft 3"]
    post(restarted, "undo", shown)
    assert post(restarted, "move", shown, move="draft 4")["behind"]  # but none that was taken back


def test_a_kept_game_is_a_record_and_loads_no_agent_by_itself():
    path = kept.path_of(game := "0123456789abcdef")
    path.parent.mkdir(parents=True)
    shutil.copy(DATA / "kept-game-v1.json", path)
    path.with_stem("f" * 16).write_text("{}")
    assert [entry.game for entry in kept.latest(but="")] == [game]
    session = Session.resume(game, Players({}))
    assert (session.record.moves, session.can_redo) == (Record.load(path).moves, True)
    with pytest.raises(ValueError, match="Start again by: potion play mine:agent"):
        session.seat_agents()


def test_a_place_that_cannot_be_written_to_is_named_and_play_goes_on(tmp_path, monkeypatch):
    (file := tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(file))
    client = client_for(session_at(Game(seed=0)), file / "games")
    state = post(client, "move", move="draft 1")
    assert state["log"] and state["warning"].startswith("This game is not being kept")
    error = post(client, "save")["error"]
    assert error == f"Not saved: cannot write to {file / 'games'} (not a directory)."
