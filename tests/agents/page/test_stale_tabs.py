"""No game is lost to a restart, a second tab, a stuck key or a failed request."""

import pytest
from browsing import FULL, TWO_TILES, both_browsers, click, legal, press, recorded, settle
from playwright.sync_api import expect

from potion_env import Game, Record
from support import played, position

pytestmark = pytest.mark.slow


def saved(page, folder):
    press(page, "#save")
    expect(page.locator("#notice")).to_contain_text("Saved as")
    [path] = folder.glob("*.json")
    record = Record.load(path)
    path.unlink()
    return [move.name for move in record.moves]


@both_browsers
def test_a_tab_that_has_fallen_behind_catches_up_and_does_nothing_else(page, visit, tmp_path):
    session = visit(Game(seed=0, players=3))
    click(page, "draft 1")
    other = visit.second_tab()
    for ahead, asked in (("draft 2", "#undo"), ("draft 3", "#hint"), ("draft 4", legal("draft 5"))):
        before = session.moves
        other.bring_to_front()
        click(other, ahead)
        page.bring_to_front()
        assert saved(page, tmp_path) == before
        press(page, asked)
        expect(page.locator("#notice")).to_contain_text("had fallen behind")
        expect(page.locator("#log")).to_have_text(other.text_content("#log"))
        assert session.moves == [*before, ahead]


@both_browsers
def test_a_tab_goes_on_with_its_game_after_each_restart(page, visit, tmp_path):
    def after_a_restart(selector):
        visit.restart(Game(players=3))
        press(page, selector)

    visit(Game(seed=0), "greedy")
    after_a_restart(legal("draft 1"))
    moves = saved(page, tmp_path)
    assert (len(moves), moves[0]) == (3, "draft 1")
    after_a_restart("#undo")
    expect(page.locator("#log li")).to_have_count(0)
    after_a_restart("#redo")
    after_a_restart("#hint")
    expect(page.locator(".hinted")).to_be_visible(timeout=120_000)
    visit.restart(Game(players=3))
    assert saved(page, tmp_path) == moves


@both_browsers
def test_the_last_game_is_offered_and_a_new_one_discards_none(page, visit):
    visit(Game(seed=0), "greedy")
    click(page, "draft 1")
    log = page.text_content("#log")
    visit(Game(players=3))
    expect(page.locator("#notice")).to_contain_text("Player, greedy: move 4")
    page.click("#notice-action")
    expect(page.locator("#log")).to_have_text(log)

    page.click("#new")
    page.click("#start")
    expect(page.locator("#log li")).to_have_count(0)
    page.wait_for_timeout(400)  # or it would pass for a double click
    page.click("#new")
    page.click("#games a")
    expect(page.locator("#log")).to_have_text(log)


def test_a_held_key_and_a_double_click_count_once(page, visit, tmp_path):
    session = visit(Game(seed=0))
    click(page, "draft 1", "draft 2", "draft 3")
    for _ in range(5):
        page.keyboard.down("u")
        settle(page)
    page.keyboard.up("u")
    assert session.moves == ["draft 1", "draft 2"]
    page.dblclick("#undo")
    settle(page)
    assert session.moves == ["draft 1"]
    page.dblclick("#save")
    expect(page.locator("#notice")).to_contain_text("Saved as")
    for _ in range(2):
        page.keyboard.press("r")
        settle(page)
    assert (len(session.moves), len(list(tmp_path.glob("*.json")))) == (3, 1)


@pytest.mark.parametrize("failure", ["unsent", "unanswered", "broken"])
def test_an_agents_turn_outlasts_a_failed_request(page, visit, failure):
    def fail(route):
        if failure == "unanswered":
            route.fetch()
        return route.fulfill(status=500) if failure == "broken" else route.abort()

    session = visit(Game(seed=0), "greedy", pace="slow")
    page.click(legal("draft 1"))
    expect(page.locator("#log")).to_contain_text("drafted")
    page.route("**/api/move", fail, times=1)
    expect(page.locator("#notice")).to_contain_text("Trying again")
    settle(page)
    assert len(session.moves) == 3
    expect(page.locator("#notice")).to_be_hidden()


@both_browsers
def test_one_can_play_on_from_a_review(page, visit, tmp_path):
    visit(recorded(played(position(FULL, TWO_TILES, TWO_TILES)), "c1", "end", "b1"))
    for _ in range(2):
        press(page, "#forward")
    visit.restart(Game(seed=1))
    page.click("#branch")
    expect(page.locator("#status")).to_contain_text("Player to")
    click(page, "d1")
    assert saved(page, tmp_path) == ["c1", "end", "d1"]
    page.go_back()
    expect(page.locator("#status")).to_contain_text("Move 3:")


def test_a_review_comes_back_after_a_restart(page, visit):
    visit(recorded(played(position(FULL, TWO_TILES, TWO_TILES)), "c1", "end", "b1"))
    visit.restart(Game(seed=1))
    press(page, "#forward")
    expect(page.locator("#coach")).to_contain_text("From a chance of")
    expect(page.locator("#coach")).to_be_visible()
