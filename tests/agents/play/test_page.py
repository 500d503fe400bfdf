"""The page, in a real browser."""

import contextlib
import io
import os
import shutil
import socket
import threading

import pytest
import uvicorn
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from potion_agents.play.server import play_app, replay_app
from potion_env import Game, Record
from support import midgame, played, position, serving, session_at, walk

pytestmark = pytest.mark.slow

LAPTOP, PHONE = {"width": 1366, "height": 657}, {"width": 390, "height": 720}
both_sizes = pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
FULL = ["YKYYRYKBB", "RBRBRBRBR", "KYKYKYKYK", "BRBRBRBRB", "YKYKYKYKY"]  # a5 explodes twice
TWO_TILES = {"brewing": ["wisdom-7", "balm-7"]}
INVISIBLE = """[...document.querySelectorAll("#dispenser g")]
    .filter(g => getComputedStyle(g).opacity == 0).length"""
# From within the page: a click from outside may come too late on a busy machine.
CLICK_IN_A_BLAST = """(button) => document.getAnimations().length
    && (document.querySelector(button).click(), true)"""
OUT_OF_VIEW = """
    [...document.querySelectorAll(".legal, #desk, #message, #buttons button")]
    .filter(each => each.getClientRects().length).filter(each => {
        const {left, right, top, bottom} = each.getBoundingClientRect();
        const there = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        const inside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
        return !inside || !each.contains(there);
    }).map(each => each.dataset.name ?? each.id)"""


@pytest.fixture(scope="module")
def browser():
    chromium = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not chromium and not os.environ.get("POTION_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=LAPTOP, has_touch=True) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(120_000)  # the first hint may have to compile
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or problems.append(r.url),
        )
        yield page
    assert problems == []


@pytest.fixture
def visit(page, tmp_path):
    """Opens a game or a record in the page. For a game, it gives the session."""

    def open_page(shown, *agents, pace="instant"):
        session = None if isinstance(shown, Record) else session_at(shown, *agents)
        app = play_app(session, tmp_path) if session else replay_app(shown)
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        page.select_option("#pace", pace)
        settle(page)
        return session

    with contextlib.ExitStack() as stack:
        yield open_page


def settle(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")


def legal(name):
    return f".legal[data-name='{name}']:not(.selected)"


def click(page, *names):
    for name in names:
        page.locator(legal(name)).first.click()
        settle(page)
        page.click("#status")  # so that no two clicks pass for a double click


def moves_of(session):
    return [move.name for move in session.record.moves]


def recorded(game, *moves):
    record = Record(game)
    for move in moves:
        record.play(move)
    return record


@both_sizes
def test_a_game_played_by_the_hints_stays_in_view_and_has_no_turn_marked(page, size, tmp_path):
    page.set_viewport_size(size)
    rules = ["--countdown=1", *["--ectoplasm"] * (size is PHONE)]
    with serving("play", "human", "greedy", "--seed=3", "--out", tmp_path, *rules) as address:
        page.goto(address)
        page.select_option("#pace", "instant")
        settle(page)
        while page.locator(".legal").count():
            if page.get_attribute("#hint", "aria-pressed") == "false":
                page.click("#hint")
            page.wait_for_selector(".hinted")
            assert page.evaluate(OUT_OF_VIEW) == []
            for piece in page.query_selector_all("g.hinted") + page.query_selector_all(
                "button.hinted"
            ):
                piece.press("Enter")
            settle(page)
        expect(page.locator("#status")).to_have_text("Player wins")
        page.click("#save")
        expect(page.locator("#notice")).to_contain_text(str(tmp_path))
        record = Record.load(next(tmp_path.iterdir()))
        desk = record.game.desks[0]
        assert len(desk.drunk) > 2
        sums = [sum(tile.points for tile in desk.completed), 4 * desk.skills, -2 * desk.helps]
        cells = page.locator("#result tr").nth(1).locator("td").all_inner_texts()
        assert list(map(int, cells[1:])) == [*sums, desk.score]

        page.click("#review")
        page.wait_for_selector("#chart svg")
        player, greedy = (page.locator("#summary tr").nth(n).locator("td") for n in (1, 2))
        assert player.all_inner_texts()[:5] == ["Player", "0", "0", "0", "0.0"]
        assert float(greedy.all_inner_texts()[4]) > 10
        page.click("#leave")
        expect(page.locator("#review")).to_be_visible()


@both_sizes
def test_every_kind_of_decision_is_in_view_among_six_people(page, visit, size):
    page.set_viewport_size(size)
    game, seen = Game(seed=1, players=6, ectoplasm=True), set()
    session = visit(game)
    for action in walk(game, greedy=0.7):
        verbs = frozenset(game.actions[number].verb for number in game.legal_actions())
        if verbs not in seen:
            seen.add(verbs)
            page.reload()
            settle(page)
            assert page.evaluate(OUT_OF_VIEW) == []
            expect(page.locator("#desk")).to_contain_text(
                f"Player {game.current_player + 1}to move"
            )
        session.play(game.action_names[action])
    assert {"draft", "draw", "keep", "opponent", "exchange", "place"} <= set().union(*seen)


def test_the_board_takes_the_clicks(page, visit):
    desk = TWO_TILES | {"completed": ["prismatic-4"], "held": "W"}
    start = position(["BKBYYKYYB", "R"], desk, rules={"ectoplasm": True}, cauldron="WW")
    session = visit(played(start))
    click(page, "a6", "burner 1 blue", "burner 2 blue", "drink prismatic")
    click(page, "held yellow", "burner 2 red", "done")
    expect(page.locator("#choices [data-name=end]")).to_be_disabled()
    click(page, "held white", "held yellow", "held yellow", "end", "held yellow", "cauldron white")
    assert moves_of(session) == [
        "a6", "place blue 1", "place blue 2", "drink prismatic", "place yellow 2 red", "done",
        "keep yellow yellow white", "exchange yellow white",
    ]  # fmt: skip
    expect(page.locator("#log")).to_contain_text("picked a6, took 2 blue, 1 black and 4 yellow")
    expect(page.locator("#log .marble").first).to_be_visible()


@pytest.mark.parametrize("gap", [None, 120])
def test_a_double_click_plays_one_move(page, visit, gap):
    session = visit(played(position(["RB"]), "a1", "end"))
    box = page.locator(legal("draw 1")).bounding_box()
    page.mouse.move(box["x"] + 30, box["y"] + 60)
    for count in (1, 1 if gap else 2):  # a browser may or may not count the second as such
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        settle(page)
    assert moves_of(session) == ["draw 1"]
    page.wait_for_timeout(400)
    page.mouse.click(box["x"] + 30, box["y"] + 60)
    settle(page)
    assert moves_of(session) == ["draw 1", "draw 1"]


def test_stepping_through_a_hint_plays_nothing(page, visit):
    session = visit(played(position(FULL, {"brewing": ["wisdom-7", None]}), "b1"))
    page.focus("#pace")
    page.keyboard.press("H")
    page.click("#step-through")
    page.click("#walk-next")
    page.dblclick("#walk-close")
    settle(page)
    expect(page.locator(legal("end"))).to_be_visible()
    assert moves_of(session) == []


def test_a_steps_words_outlast_hovering(page, visit):
    visit(played(position(["RB"]), "a1", "end"))
    page.click("#hint")
    page.click("#step-through")
    page.click("#walk-next")
    step = page.inner_text("#message")
    page.hover(legal("draw 1"))
    assert page.inner_text("#message") == step


def test_a_failed_save_outlasts_the_agents_moves(page, visit):
    session = visit(played(position(FULL, TWO_TILES, TWO_TILES), "c1"), "greedy", pace="fast")
    page.route("**/api/save", lambda route: route.fulfill(status=400, json={"error": "disk full"}))
    page.click(legal("end"))
    expect(page.locator("#log")).to_contain_text("ended the turn")
    page.click("#save")
    settle(page)
    assert len(moves_of(session)) > 2
    expect(page.locator("#notice")).to_be_visible()


def test_a_first_tap_only_previews(page, visit):
    session = visit(played(position(FULL, TWO_TILES)))
    page.tap(legal("a5"))
    expect(page.locator("#message")).to_contain_text("a5 takes 1 red, 2 black, 3 yellow. Tap again")
    assert moves_of(session) == []
    page.tap(legal("a5"))
    settle(page)
    assert moves_of(session) == ["a5"]


def test_undo_during_an_explosion_hides_no_marble(page, visit):
    session = visit(played(position(FULL, TWO_TILES)), pace="normal")
    page.click(legal("a5"))
    page.wait_for_function(CLICK_IN_A_BLAST, arg="#undo")
    page.wait_for_timeout(1600)
    assert (page.evaluate(INVISIBLE), moves_of(session)) == (0, [])


@pytest.mark.parametrize("button", ["#forward", "#back"])
def test_stepping_during_an_explosion_hides_no_marble(page, visit, button):
    visit(recorded(played(position(FULL, TWO_TILES)), "a5", "help", "b1"), pace="normal")
    page.click("#forward")
    page.wait_for_function(CLICK_IN_A_BLAST, arg=button)
    page.wait_for_timeout(1600)
    assert page.evaluate(INVISIBLE) == 0
    expect(page.locator("#status")).to_contain_text("Move 3" if button == "#forward" else "Move 1")


def test_marbles_roll_in_from_under_the_lid(page, visit):
    def above_the_lid():
        box = page.locator("#dispenser").bounding_box() | {"height": 30}
        return Image.open(io.BytesIO(page.screenshot(clip=box))).tobytes()

    visit(played(position([FULL[0] + "RBRBRB", *FULL[1:]], TWO_TILES)), pace="slow")
    before = above_the_lid()
    page.click(legal("a5"))
    page.wait_for_function(
        """() => document.querySelector("#log b")
        && document.getAnimations().map(each => (each.pause(), each.currentTime = 0)).length"""
    )
    assert above_the_lid() == before


def test_notices_outlast_hovering(page, visit, tmp_path):
    visit(played(position(FULL, TWO_TILES)))
    page.click("#save")
    page.hover(legal("c4"))
    expect(page.locator("#message")).to_contain_text("c4 takes")
    expect(page.locator("#notice")).to_contain_text(str(tmp_path))

    page.route("**/api/**", lambda route: route.abort())
    click(page, "c4")
    page.hover(legal("c5"))
    expect(page.locator("#notice")).to_contain_text("The server does not answer")
    page.unroute("**/api/**")
    click(page, "c4")
    expect(page.locator("#notice")).to_be_hidden()


def test_a_new_game_asks_first_and_forgets_an_automatic_mandragora(page, visit):
    def start(*players, answer=None):
        page.click("#new")
        for seat, player in enumerate([*players, *["nobody"] * 4][:6]):
            page.locator("[name=seat]").nth(seat).select_option(label=player)
        if answer:
            page.once("dialog", lambda dialog: getattr(dialog, answer)())
        page.press("#start", "Enter")

    visit(Game(seed=0))
    click(page, "draft 1")
    with page.expect_event("dialog"):
        start(*["human"] * 6, answer="dismiss")
    page.click("#cancel")
    expect(page.locator("#log")).to_contain_text("drafted")

    start(*["human"] * 6, answer="accept")
    expect(page.locator("#others > *")).to_have_count(5)
    start("human", "human")
    expect(page.locator("#others > *")).to_have_count(1)
    expect(page.locator("[name=mandragora]")).not_to_be_checked()
    assert "green" not in page.inner_html("#dispenser")


def test_the_keyboard(page, visit):
    session = visit(played(position(FULL, TWO_TILES)))
    page.focus(legal("c4"))
    page.keyboard.press("ArrowUp")
    expect(page.locator(legal("c5"))).to_be_focused()
    page.press(legal("a1"), "Enter")
    settle(page)
    page.focus(legal("help"))
    page.keyboard.press("ArrowRight")
    expect(page.locator(legal("end"))).to_be_focused()
    page.keyboard.press("u")
    expect(page.locator(legal("a1"))).to_be_visible()
    assert moves_of(session) == []


def test_a_tie_break_is_shown(page, visit):
    start = position(["KRRBRR", "YBKB", "Y"], current_player=1, countdown=0, stacks=[[]] * 5)
    visit(played(start, "c1", "end"))
    click(page, "b3", "a4")
    expect(page.locator("#result tr")).to_contain_text(["Tie-break", "took 3", "took 5"])


@both_sizes
def test_a_replay_shows_the_better_turn_that_a_hint_would_have_given(page, visit, size):
    page.set_viewport_size(size)
    game = next(g for g in (midgame(3, n) for n in range(40, 99)) if g.action_mask()[:41].all())
    visit(game)
    page.click("#hint")
    page.wait_for_selector(".steps")
    hinted = page.locator(".steps li").all_inner_texts()

    record = Record(game, ["<img src=x>"] * 2)
    for _, action in zip(range(12), walk(game.copy(), seed=1), strict=False):
        record.play(action)
    visit(record)
    assert page.locator(".steps li").all_inner_texts() == hinted
    expect(page.locator("#log")).to_contain_text("<img src=x>")
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("#dispenser .badge").first).to_be_visible()

    board = page.inner_text("#desk")
    page.click("#better")
    for step in hinted:
        expect(page.locator("#message")).to_have_text(step)
        assert page.evaluate(OUT_OF_VIEW) == []
        page.click("#walk-next")
    assert page.inner_text("#desk") != board
    page.keyboard.press("Escape")
    assert page.inner_text("#desk") == board

    box = page.locator("#chart svg").bounding_box()
    page.click("#chart svg", position={"x": box["width"] - 5, "y": 20})
    settle(page)
    status = page.inner_text("#status")
    assert not status.startswith("Move 1:")
    page.reload()
    settle(page)
    assert page.inner_text("#status") == status


def test_a_tab_saves_its_own_game_after_another_has_started_a_new_one(page, visit, tmp_path):
    visit(Game(seed=0))
    click(page, "draft 2")
    page.request.post(f"{page.url}api/new", data={"seats": ["human"] * 3, "rules": {}})
    page.click("#save")
    expect(page.locator("#notice")).to_contain_text("Saved as")
    [path] = tmp_path.glob("*.json")
    assert [move.name for move in Record.load(path).moves] == ["draft 2"]
