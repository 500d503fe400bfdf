"""The page, in a real browser."""

import io

import pytest
from browsing import (
    FULL,
    PHONE,
    TWO_TILES,
    both_browsers,
    both_sizes,
    click,
    legal,
    press,
    recorded,
    settle,
)
from PIL import Image
from playwright.sync_api import expect

from potion_env import Game, Record
from potion_env.render.words import POTIONS
from support import DATA, midgame, played, position, serving, walk

pytestmark = pytest.mark.slow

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
        expect(page.locator("#message")).to_contain_text("countdown of Skill tokens ran out")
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


@both_browsers
def test_the_board_takes_the_clicks(page, visit):
    desk = TWO_TILES | {"completed": ["prismatic-4"], "held": "W"}
    start = position(["BKBYYKYYB", "R"], desk, rules={"ectoplasm": True}, cauldron="WW")
    session = visit(played(start))
    click(page, "a6", "burner 1 blue", "burner 2 blue", "drink prismatic")
    click(page, "held yellow", "burner 2 red", "done")
    expect(page.locator("#choices [data-name=end]")).to_be_disabled()
    click(page, "held white", "held yellow", "held yellow", "end", "held yellow", "cauldron white")
    assert session.moves == [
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
    assert session.moves == ["draw 1"]
    page.wait_for_timeout(400)
    page.mouse.click(box["x"] + 30, box["y"] + 60)
    settle(page)
    assert session.moves == ["draw 1", "draw 1"]


def test_stepping_through_a_hint_plays_nothing(page, visit):
    session = visit(played(position(FULL, {"brewing": ["wisdom-7", None]}), "b1"))
    page.focus("#pace")
    page.keyboard.press("H")
    page.click("#step-through")
    page.click("#walk-next")
    page.dblclick("#walk-close")
    settle(page)
    expect(page.locator(legal("end"))).to_be_visible()
    assert session.moves == []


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
    assert len(session.moves) > 2
    expect(page.locator("#notice")).to_be_visible()


def test_a_first_tap_only_previews(page, visit):
    session = visit(played(position(FULL, TWO_TILES)))
    page.tap(legal("a5"))
    expect(page.locator("#message")).to_contain_text("a5 takes 1 red, 2 black, 3 yellow. Tap again")
    assert session.moves == []
    page.tap(legal("a5"))
    settle(page)
    assert session.moves == ["a5"]


def test_undo_during_an_explosion_hides_no_marble(page, visit):
    session = visit(played(position(FULL, TWO_TILES)), pace="normal")
    page.click(legal("a5"))
    page.wait_for_function(CLICK_IN_A_BLAST, arg="#undo")
    page.wait_for_timeout(1600)
    assert (page.evaluate(INVISIBLE), session.moves) == (0, [])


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


def test_a_new_game_forgets_an_automatic_mandragora(page, visit):
    def start(*players):
        page.click("#new")
        for seat, player in enumerate([*players, *["nobody"] * 4][:6]):
            page.locator("[name=seat]").nth(seat).select_option(label=player)
        page.press("#start", "Enter")

    visit(Game(seed=0))
    start(*["human"] * 6)
    expect(page.locator("#others > *")).to_have_count(5)
    start("human", "human")
    expect(page.locator("#others > *")).to_have_count(1)
    expect(page.locator("[name=mandragora]")).not_to_be_checked()
    assert "green" not in page.inner_html("#dispenser")

    page.click("#new")
    page.check("[name=kind][value=love]")
    page.click("#start")
    expect(page.locator("#setup-error")).to_have_text("Tick at least six potions, or none.")


def test_a_new_game_with_house_rules(page, visit):
    visit(played(position(FULL, TWO_TILES, rules={"help_cost": 0})))
    expect(page.locator(legal("help"))).to_have_text("Little Help (free)")
    page.click("#new")
    expect(page.locator("[name=help_cost]")).to_have_value("0")
    page.fill("[name=help_cost]", "3")
    page.fill("[name=skill_points]", "1")
    page.click("#start")
    expect(page.locator("#help-cost")).to_have_text("3 points")
    expect(page.locator("#skill-points")).to_have_text("1 point")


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
    assert session.moves == []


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


def test_a_chosen_marble_shuts_the_holes_that_it_does_not_fit(page, visit):
    burners = [{"tile": "wisdom-7", "needs": "RBBBBK"}, "balm-7"]  # a red is in, so no green
    rules = {"ectoplasm": True, "mandragora": True}
    session = visit(played(position(["Y"], {"brewing": burners, "held": "WG"}, rules=rules)))
    click(page, "held green")
    expect(page.locator(legal("burner 1 red"))).to_have_count(0)
    page.locator("#desk [data-name='burner 1 red']").first.click()
    settle(page)
    assert session.moves == []
    click(page, "burner 2 red")
    assert session.moves == ["place green 2 red"]


def test_a_hints_first_number_is_on_what_to_click_next(page, visit):
    desk = {"brewing": [{"tile": "wisdom-7", "needs": "K"}]}
    visit(played(position(["RYBK", "YBRY"], desk, countdown=0), "b1"))
    page.click("#hint")
    expect(page.locator("#choices [data-name=help] .badge")).to_have_text("1")
    expect(page.locator("#dispenser .badge")).to_have_count(0)
    click(page, "help")
    expect(page.locator("#dispenser .badge")).to_have_text("1")


@both_browsers
def test_the_focus_stays_or_goes_to_what_must_be_done(page, visit):
    def enter(selector):
        page.press(selector, "Enter")
        settle(page)

    session = visit(played(position(FULL, TWO_TILES | {"completed": ["wisdom-4"]})))
    page.keyboard.press("Tab")
    for name in ("drink wisdom", "b1", "c1"):
        enter(legal(name))
    expect(page.locator(legal("burner 1 red")).first).to_be_focused()  # and not Little Help
    enter("#undo")
    enter(":focus")
    expect(page.locator("#undo")).to_be_focused()
    assert session.moves == ["drink wisdom"]
    page.keyboard.press("h")
    enter("#line-1")
    expect(page.locator("#line-1[aria-pressed=true]")).to_be_focused()


@both_sizes
def test_long_messages_fit_and_what_lies_below_is_pointed_to(page, visit, size):
    page.set_viewport_size(size)
    visit(played(position(FULL, TWO_TILES)))
    click(page, "c1")
    overflows = """async (text) => {
        (await import("./dom.js")).say(`${text} Tap again to play it.`);
        return message.scrollHeight > message.clientHeight}"""
    assert not [text for text in POTIONS.values() if page.evaluate(overflows, text)]
    expect(page.locator("#more" if size is PHONE else "#log")).to_be_in_viewport(ratio=0.9)


def test_the_log_stays_put_for_someone_who_reads_back(page, visit):
    game = Game(seed=1)
    session = visit(game)
    for _, action in zip(range(150), walk(game), strict=False):
        session.play(game.action_names[action])
    page.reload()
    settle(page)
    expect(page.locator("#log li").last).to_be_in_viewport()
    page.evaluate("log.scrollTop = 30")
    press(page, "#undo")
    assert page.evaluate("log.scrollTop") == 30


def test_a_review_of_four_seats(page, visit):
    record = Record.load(DATA / "false-blunder.json").first(120)
    visit(record)
    for dot in page.locator("#chart circle").all():
        title, box = dot.text_content(), dot.bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2 + 3, box["y"] + box["height"] / 2)
        settle(page)
        expect(page.locator("#status")).to_contain_text(f"Move {title.split()[-1]}:")
        expect(page.locator("#log .current")).to_be_in_viewport()
    expect(page.locator("#coach")).to_contain_text("Its luck was")
    page.reload()
    settle(page)
    expect(page.locator("#log .current")).to_be_in_viewport()

    page.locator("#log [role=button]").first.press("Enter")
    expect(page.locator("#status")).to_contain_text("Move 1:")
    expect(page.locator("#log .current")).to_be_focused()
    dot.press("Enter")
    expect(page.locator("#status")).to_contain_text(f"Move {title.split()[-1]}:")


def test_a_replays_board_is_there_before_its_review(page, visit):
    visit(recorded(played(position(FULL, TWO_TILES)), "a5", "help", "b1"))
    held = []
    page.route("**/api/judge", lambda route: held.append(route))
    page.reload()
    page.click("#forward")
    expect(page.locator("#status")).to_contain_text("Move 2:")
    expect(page.locator("#judging")).to_be_visible()
    page.unroute("**/api/judge")
    expect(page.locator("#chart svg")).to_be_visible()
