"""What the tests of the page share."""

import pytest

from potion_env import Record

LAPTOP, PHONE = {"width": 1366, "height": 657}, {"width": 390, "height": 720}
FULL = ["YKYYRYKBB", "RBRBRBRBR", "KYKYKYKYK", "BRBRBRBRB", "YKYKYKYKY"]  # a5 explodes twice
TWO_TILES = {"brewing": ["wisdom-7", "balm-7"]}
PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}

both_sizes = pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
both_browsers = pytest.mark.parametrize("engine", PROGRAMS)


def settle(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")


def legal(name):
    return f".legal[data-name='{name}']:not(.selected)"


def press(page, selector):
    page.locator(selector).first.click()
    settle(page)
    page.click("#status")  # so that no two clicks pass for a double click


def click(page, *names):
    for name in names:
        press(page, legal(name))


def recorded(game, *moves):
    record = Record(game)
    for move in moves:
        record.play(move)
    return record
