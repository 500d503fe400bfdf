"""Who may import whom."""

import ast
import graphlib
import importlib.util

import pytest

from support import ROOT

SOURCES = {
    ".".join(path.relative_to(top).with_suffix("").parts): ast.parse(path.read_bytes())
    for top, package in ((ROOT, "potion_env"), (ROOT / "agents", "potion_agents"))
    for path in (top / package).rglob("*.py")
}


def imported_names(module):
    """Every dotted name that it imports, also inside functions."""
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            source = importlib.util.resolve_name(written, module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def home_of(name):
    """The module of ours that a dotted name is, or is in."""
    parent = name.rpartition(".")[0]
    homes = (name, f"{name}.__init__", parent, f"{parent}.__init__")
    return next((home for home in homes if home in SOURCES), None)


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def imports_of(package):
    found = [(m, name) for m in SOURCES if within(m, package) for name in imported_names(m)]
    assert found
    return found


def test_no_import_leads_in_a_circle():
    graph = {module: set(map(home_of, imported_names(module))) - {None} for module in SOURCES}
    assert "potion_env.render.text" in graph["potion_env.game"]
    graphlib.TopologicalSorter(graph).prepare()  # its error names a circle


def agents(names):
    return [f"potion_agents.{name}" for name in names.split()]


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("potion_env", ["potion_agents", "potion_env.torch"]),
        ("potion_env.render", ["potion_env.game", "potion_env.batch", "potion_env.formats"]),
        ("potion_agents.heuristics", agents("search models loading arena training play cli")),
        ("potion_agents.search", agents("models loading arena training play cli")),
        ("potion_agents.models", agents("search loading arena training play cli")),
        ("potion_agents.arena", agents("training experiments benchmarking play cli")),
        ("potion_agents.experiments", ["torch", *agents("training play cli")]),
        ("potion_agents.benchmarking", ["torch", *agents("training play cli")]),
        ("potion_agents.text", agents("search models loading arena training play cli")),
        ("potion_agents.analysis", ["torch", *agents("training play cli")]),
        ("potion_agents.user_code", agents("search models loading arena training play cli")),
        ("potion_agents.training.run", agents("training.algorithms")),
        ("potion_agents.training.launch", agents("training.algorithms")),
    ],
)
def test_layers(package, forbidden):
    outside = (name for module, name in imports_of(package) if not within(module, *forbidden))
    assert not [name for name in outside if within(name, *forbidden)]


@pytest.mark.parametrize(
    ("package", "target", "allowed"),
    [
        ("potion_env.engine", "potion_env", "potion_env.engine"),
        ("potion_agents", "potion_env.engine", "potion_env.engine.api"),
    ],
)
def test_the_engine_stands_alone_and_has_one_way_in(package, target, allowed):
    imports = [each for each in imports_of(package) if within(each[1], target)]
    assert imports and not [each for each in imports if not within(each[1], allowed)]


def test_only_its_own_module_brings_torch_to_the_game():
    importers = {module for module, name in imports_of("potion_env") if within(name, "torch")}
    assert importers and all(within(module, "potion_env.torch") for module in importers)


def test_only_the_networks_that_read_old_weights_import_frozen_code():
    importers = {m for m, name in imports_of("potion_agents") if within(name, *agents("frozen"))}
    assert importers == set(agents("models.scorer models.torch_networks"))


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_attributes(package):
    """Those that a package defines, and those that it reads."""
    defined, read = set(), set()
    for module in SOURCES:
        for node in ast.walk(SOURCES[module]) if within(module, package) else ():
            if isinstance(node, ast.FunctionDef):
                defined.add(node.name)
            elif isinstance(node, ast.Attribute):
                (defined if isinstance(node.ctx, ast.Store) else read).add(node.attr)
    return set(filter(is_private, defined)), set(filter(is_private, read))


def test_the_agents_use_no_private_name_of_the_game():
    imported = [name for _, name in imports_of("potion_agents") if within(name, "potion_env")]
    assert not [name for name in imported if any(map(is_private, name.split(".")))]
    games, _ = private_attributes("potion_env")
    own, read = private_attributes("potion_agents")
    assert "_structs" in games
    inherited = {"_seeds"}  # by PotionVecEnv, from Stable-Baselines3
    assert not read & (games - own - inherited)
