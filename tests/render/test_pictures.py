"""The drawing, as SVG, pixels and GIF."""

from xml.etree import ElementTree

import pytest
from PIL import Image

from potion_agents.cli import main
from potion_env import Game, Record
from potion_env.render import board, shapes
from support import DATA, VARIANTS, midgame, played, position, walk, with_other_secrets


@pytest.mark.parametrize("options", [*VARIANTS.values(), {"tiles": DATA / "tiles-v1.csv"}], ids=str)
def test_frames_keep_their_size_and_hide_what_is_hidden(options):
    game = Game(seed=0, **options)
    size = game.image().shape
    for step, _ in enumerate(walk(game, greedy=0.7)):
        if step % 40 == 0:
            assert game._repr_svg_() == with_other_secrets(game)._repr_svg_()
        if step % 200 == 30:
            assert game.image().shape == size
    assert game.image().shape == size


def test_marbles_differ_in_shape_as_well_as_colour():
    game = played(position(["RBKYWG"], rules={"ectoplasm": True, "mandragora": True}))
    cells = [
        g
        for g in ElementTree.fromstring(game._repr_svg_()).iter()
        if g.get("data-name", "").startswith("a")
    ]
    symbols = {
        tuple(point.split(",")[0] for point in cell[-1].get("points").split()) for cell in cells
    }
    assert len(cells) == len(symbols) == 6


def test_names_stay_text():
    svg = shapes.to_svg(board.picture(midgame(), ["<script>x</script>", '"&\x00']))
    assert "<script>x</script>" in ElementTree.fromstring(svg).itertext()


def test_a_record_as_a_gif(tmp_path, capsys):
    Record.load(DATA / "record-v1.json").first(9).save(tmp_path / "game.json")
    assert main(["replay", str(tmp_path / "game.json"), "--gif", str(tmp_path / "game.gif")]) == 0
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames == 10
    (tmp_path / "game.json").write_text(
        (tmp_path / "game.json").read_text().replace('"draft 2"', '"end"')
    )
    assert main(["replay", str(tmp_path / "game.json")]) == 1
    assert "('end') does not replay" in capsys.readouterr().err
