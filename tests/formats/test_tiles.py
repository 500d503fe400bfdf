"""Tile tables, as people save them."""

import csv
import io
import shutil

import pytest

from potion_env import KINDS, Game, Rules
from support import DATA, played, position, through_json

PATH = DATA / "tiles-v1.csv"
TEXT = PATH.read_text()
ROWS = list(csv.reader(io.StringIO(TEXT)))


def joined(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


SAVED = {
    "semicolons": joined(ROWS, ";"),
    "tabs": joined(ROWS, "\t"),
    "separator line": "sep=;\n" + joined(ROWS, ";"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "utf-16": joined(ROWS, "\t").encode("utf-16"),
    "utf-16 unmarked": TEXT.encode("utf-16-le"),
    "windows": ("Tränke für zwei\n" + TEXT).replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r"),
    "upper case": TEXT.upper(),
    "spaces": joined(ROWS, " ,\u00a0"),
    "quotes": joined([[f'"{cell}"' for cell in row] for row in ROWS], ", "),
    "blank rows": "\n" + TEXT.replace("\n", "\n,,,,\n\n"),
    "title": "My tiles; red, blue\n\n" + TEXT,
    "reordered": joined(row[::-1] for row in ROWS),
    "extra columns": joined(["", "note", *row, ""] for row in ROWS),
    "empty for 0": joined([["" if cell in ("0", "no") else cell for cell in row] for row in ROWS]),
    "TRUE": TEXT.replace("yes", "TRUE").replace(",no", ",FALSE"),
    "x": TEXT.replace("yes", "x"),
    "wide letters": TEXT.translate({ord(c): ord(c) + 0xFEE0 for c in "love5"}),
    "scientific": joined([[f"{int(c):.2E}" if c.isdigit() else c for c in row] for row in ROWS]),
    "decimals": joined(
        [[f"{cell},0" if cell.isdigit() else cell for cell in row] for row in ROWS], ";"
    ),
}


def read(tmp_path, data, **options):
    (tmp_path / "my.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return Rules(tiles=tmp_path / "my.csv", **options)


def test_accents_read_the_same_composed_or_not(tmp_path):
    table = read(tmp_path, TEXT.replace("love-5", "Philtre-e\u0301")).table
    assert "philtre-\u00e9" in [tile.name for tile in table]


def test_the_built_in_table_balances():
    table = Rules().table
    assert sum(tile.copies for tile in table) == 64
    for size in (4, 5, 6, 7):
        recipes = [tile.recipe for tile in table if sum(tile.recipe) == size]
        assert [sum(holes) for holes in zip(*recipes, strict=True)] == [2 * size] * 4


def test_the_released_format_still_opens():
    tiles = {tile.name: tile for tile in Rules(tiles=PATH).table}
    assert len(tiles) == 21
    assert (tiles["love-5"].recipe, tiles["love-7"].points, tiles["love-7"].copies) == (
        (0, 1, 0, 0),
        19,
        3,
    )


NAMES = ["élixir", "größe", "maçã", "poción", "blåbär", "à-à", "œuf-€"]


def renamed(names):
    """The table with a name for each of its first tiles."""
    rows = [[name, *row[1:]] for name, row in zip(names, ROWS[1:], strict=False)]
    return joined([ROWS[0], *rows, *ROWS[1 + len(rows) :]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*NAMES, "любовь", "αγάπη", "愛の薬"])
def test_unicode_names_are_read_exactly(tmp_path, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        assert read(tmp_path, renamed([name]).encode(encoding)).table[0].name == name


@pytest.mark.parametrize("count", [1, 21])
@pytest.mark.parametrize("name", [*NAMES, "felicità", "filtre-à-l'été"])
def test_western_names_are_read_exactly_with_a_warning(tmp_path, name, count):
    names = [f"{name}-{n}" for n in range(count)]
    with pytest.warns(UserWarning, match=r"read as cp1252.*save it as UTF-8"):
        table = read(tmp_path, renamed(names).encode("cp1252")).table
    assert [tile.name for tile in table[: len(names)]] == names


@pytest.mark.parametrize(("name", "encoding"), [("любовь", "cp1251"), ("αγάπη", "cp1253")])
def test_no_name_is_garbled_in_silence(tmp_path, name, encoding):
    with pytest.warns(UserWarning, match="if its names look wrong"):
        read(tmp_path, renamed([name]).encode(encoding))


@pytest.mark.filterwarnings("ignore:.*was read as cp1252")
@pytest.mark.parametrize("form", SAVED)
def test_it_reads_the_same_however_it_was_saved(tmp_path, form):
    assert read(tmp_path, SAVED[form]) == Rules(tiles=PATH)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        (TEXT.replace("points", "pts"), "row 1: the column 'points' is missing"),
        (TEXT.replace("blue", "red"), "'red' appears twice"),
        (TEXT.replace(",wisdom,6", ",wisdon,6"), "row 3.*kind.*did you mean 'wisdom'"),
        (TEXT.replace(",wisdom,6", ",wisdom,100"), "row 3.*points.*0 to 99"),
        (TEXT.replace(",wisdom,6", ",wisdom,6.5"), "row 3.*points.*6.5"),
        (TEXT.replace(",wisdom,6", ",wisdom,1.000"), "row 3.*points"),
        (TEXT.replace(",wisdom,6,2", ",wisdom,6,16"), "row 3.*red.*0 to 15"),
        (TEXT.replace(",6,2,1,2,0", ",6,0,0,0,0"), "row 3.*at least 1 hole"),
        (TEXT.replace("no,2", "no,16", 1), "row 3.*copies.*0 to 15"),
        (TEXT.replace("no,2", "maybe,2", 1), "row 3.*starter"),
        (TEXT.replace("no,2", "no,2,7", 1), "row 3: 10 cells"),
        (TEXT.replace(",no,2", "", 1), "row 3: 7 cells"),
        (TEXT.replace("wisdom-5", "Wisdom-4"), "row 3.*used twice"),
        (TEXT.replace("no,3", "no,15"), "limit is 128 tiles"),
        (TEXT + "".join(f"t{n},love,1,1,0,0,0,no,1\n" for n in range(50)), "row 66.*limit is 64"),
        (TEXT.replace("yes", "no"), "too few starters"),
        (joined(ROWS[:10]), "needs 6 kinds"),
        (TEXT * 3000, "limit is 1 MB"),
        (b"PK\x03\x04", "save it as CSV"),
        (bytes(range(256)), "cannot be read as text"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_an_unplayable_table_is_refused(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


def test_a_position_carries_the_table_itself(tmp_path):
    path = shutil.copy(PATH, tmp_path / "gone.csv")
    saved = through_json(Game(tiles=path, seed=0).to_dict())
    path.unlink()
    assert Game.from_dict(saved).rules == Rules(tiles=PATH)


def test_kinds_as_the_game_prints_them(tmp_path):
    printed = [
        "Potion of Wisdom", "Potion of Magnetical Attraction", "Abyssal Draft",
        "Elixir of Blind Love", "Prismatic Joy", "Sands of Time", "Balm of Uttermost Stickiness",
        "Filter of Lavamancing",
    ]  # fmt: skip
    text = (DATA / "tiles-v1.csv").read_text()
    for kind, name in zip(KINDS, printed, strict=True):
        text = text.replace(f",{kind},", f",{name},")
    (tmp_path / "tiles.csv").write_text(text)
    assert "Sands of Time" in text
    assert Rules(tiles=tmp_path / "tiles.csv") == Rules(tiles=DATA / "tiles-v1.csv")
    assert (
        Rules(kinds=printed[:6]) == Rules(kinds=", ".join(printed[:6])) == Rules(kinds="beginner")
    )
    desk = {"completed": ["sands-4", "wisdom-4"], "drunk": ["Potion of Wisdom"]}
    assert played(position(["R"], desk), "drink Sands of Time").phase == "sands"
