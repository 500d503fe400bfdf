"""The README, the docs, the examples and the notebooks say what the code does."""

import dataclasses
import importlib
import pkgutil
import re
import runpy
import shlex
import shutil

import pytest

import potion_agents
import surface
from doc_tables import tables
from potion_agents.cli import parser
from potion_agents.training import Settings
from potion_env import ACTIONS, PHASES, Rules
from potion_env.utils.checks import is_ours
from support import ROOT, potion, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
PACKAGES = [
    "potion_env", "potion_env.open_spiel", "potion_env.torch",
    "potion_agents", "potion_agents.training",
]  # fmt: skip


def page(name):
    [path] = [path for path in PAGES if path.stem == name]
    return path.read_text()


def blocks(path, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", path.read_text(), re.M | re.S)


def with_blocks(language):
    paths = [path for path in PAGES if blocks(path, language)]
    return pytest.mark.parametrize("path", paths, ids=[path.name for path in paths])


@pytest.mark.slow
@with_blocks("python")
def test_a_pages_python_runs_from_top_to_bottom(path, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(path, "python")))
    done = python("page.py", cwd=tmp_path)
    assert "Warning" not in done.stderr
    assert all(shown in done.stdout for shown in blocks(path, "text"))


@pytest.mark.slow
def test_the_tutorial_leads_to_its_figure(tmp_path):
    (tmp_path / "mine.py").write_text(blocks(TUTORIAL, "python")[-1])
    *trainings, report = "".join(blocks(TUTORIAL, "sh")[1:3]).splitlines()
    small = ["--seeds", 1, 2, "--steps=1", "--envs=8", "--rating-games=2", "--final-games=2"]
    for line in trainings:
        potion(*line.split()[1:], *small, cwd=tmp_path)
    assert "IQM" in potion(*report.split()[1:], cwd=tmp_path).stdout
    assert (tmp_path / "figures" / "curves.png").exists()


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
    assert [name for name in potion_agents.BUILT_IN if f"`{name}`" not in page("agents")] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_the_api_page_has_every_exported_name(package):
    for name in importlib.import_module(package).__all__:
        assert f"{package}.{name}" in surface.listed() or f"`{name}`" in page("api")


def test_docstrings_describe_every_argument_and_member():
    for path, is_called in surface.listed().items():
        thing = pkgutil.resolve_name(path)
        if is_called and thing is not Settings:  # its flags describe those
            words = re.findall(r"\w+", thing.__doc__)
            assert [x for x in surface.arguments(thing) if x.name not in words] == [], path
        libraries = [base for base in getattr(thing, "__mro__", ()) if not is_ours(base)]
        for name, function in surface.members(thing).items():
            assert function.__doc__ or any(hasattr(x, name) for x in libraries), path + name


def test_the_readme_links_to_every_page():
    readme = page("README")
    assert [path for path in PAGES[1:] if f"({path.relative_to(ROOT)}" not in readme] == []


@pytest.mark.slow
def test_each_recipe_is_one_file_and_one_line(tmp_path):
    agents = shutil.copytree(ROOT / "agents" / "potion_agents", tmp_path / "potion_agents")
    text, registry = page("contribute"), (agents / "registry.py").read_text()
    recipe = (
        r"This is `(.*?)`.*?```python\n(.*?)```.*?to `(\w+)` in `registry.py`.*?```py\n(.*?)```"
    )
    for file, code, table, line in re.findall(recipe, text, re.S):
        (agents / file).write_text(code)
        registry = re.sub(rf"^{table} = .*\n    {{\n", rf"\g<0>{line}", registry, flags=re.M)
    (agents / "registry.py").write_text(registry)

    flags = ["--steps=20000", "--games=30", "--rating-games=2", "--final-games=2", "--out=run"]
    potion("train", "--algo=copy", *flags, cwd=tmp_path)
    (tmp_path / "check.py").write_text(
        "import numpy as np, potion_env\n"
        "from potion_agents import compare\n"
        "from potion_agents.models.weights import Weights\n"
        "from potion_agents.training import resume\n"
        "resume('run', steps=30000, progress=False)\n"
        "zeros = {'output.weight': (119, 952), 'output.bias': 119}\n"
        "zeros = {name: np.zeros(shape, np.float32) for name, shape in zeros.items()}\n"
        "Weights('linear', 1, zeros, (potion_env.Rules(),)).save('linear.safetensors')\n"
        "for name in ('run', 'one-move'):\n"
        "    print(compare([name, 'random'], 10, workers=1).win_rate().value)\n"
        "print(compare(['linear.safetensors', 'random'], 2, max_rounds=3, workers=1).games)\n"
    )
    assert python("check.py", cwd=tmp_path).stdout.split() == ["1.0", "1.0", "2"]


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
