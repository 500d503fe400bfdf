"""The README, the docs, the examples and the notebooks say what the code does."""

import dataclasses
import re
import runpy
import shlex

import pytest

import potion_agents
from doc_tables import tables
from potion_agents.cli import parser
from potion_env import ACTIONS, PHASES, Rules
from support import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(path, language):
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.M | re.S)


def with_blocks(language):
    paths = [path for path in PAGES if blocks(path, language)]
    return pytest.mark.parametrize("path", paths, ids=[path.name for path in paths])


@with_blocks("python")
def test_a_pages_python_runs_from_top_to_bottom(path, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(path, "python")))
    assert "Warning" not in python("page.py", cwd=tmp_path).stderr


@with_blocks("sh")
def test_a_pages_commands_exist(path):
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M)
    for line in "".join(blocks(path, "sh")).replace("\\\n", "").splitlines():
        match shlex.split(line, comments=True):
            case ["potion", *flags] | ["python", "train.py", *flags]:
                command = ["train"] * line.startswith("python") + flags
                assert parser().parse_args(command).run
            case ["make", target, *_]:
                assert target in targets
            case ["python", script, *_] if script.endswith(".py"):
                assert (ROOT / script).exists()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_action_table():
    rows = re.findall(r"^\| (\d+)-?(\d*) \| `(.*?)`(?: \.\.\. `(.*?)`)? \|", page("actions"), re.M)
    covered = []
    for first, last, first_name, last_name in rows:
        span = ACTIONS[int(first) : int(last or first) + 1]
        assert (span[0].name, span[-1].name) == (first_name, last_name or first_name)
        assert len({action.verb for action in span}) == 1
        covered += span
    assert tuple(covered) == ACTIONS
    assert tuple(re.findall(r"^\| `(\w+)` \|", page("actions"), re.M)) == PHASES


@pytest.mark.parametrize("name", tables())
def test_the_observation_tables(name):
    assert f"\n{tables()[name]}\n\n" in page("observation")


def test_every_option_and_agent_is_described():
    assert all(f"| `{field.name}` |" in page("rules") for field in dataclasses.fields(Rules))
    assert all(f"`{name}`" in page("agents") for name in potion_agents.BUILT_IN)


def test_the_tree_search_example():
    game = runpy.run_path(str(ROOT / "examples" / "tree_search.py"))["game"]
    assert game.winners == [0]


def test_the_self_play_example():
    finished = runpy.run_path(str(ROOT / "examples" / "self_play.py"))["finished"]
    assert len(finished) >= 96
    for trajectory in finished:
        moves = trajectory["moves"]
        assert sum(move["reward"] for move in moves) == pytest.approx(trajectory["margin"])
        assert all(move["mask"][move["action"]] for move in moves)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_a_notebook_runs_at_reduced_size(path, tmp_path, monkeypatch):
    import nbclient  # noqa: PLC0415 (the fast tests do without the `notebooks` extra)
    import nbformat  # noqa: PLC0415

    def plots(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    monkeypatch.setenv("POTION_NOTEBOOK_SIZE", "0.01")
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(path, 4)
    committed = plots(notebook)
    assert plots(nbclient.execute(notebook)) == committed > 0
