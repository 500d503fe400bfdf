"""`Code`: the text of a user's modules at one moment, and importing from that text alone.

A run keeps one in its folder, a match keeps one in memory, and both send it to their workers.
Its modules are in `sys.modules` only while it is `in_use`, so several versions can meet.
"""

import ast
import contextlib
import dis
import functools
import sys
import uuid
import weakref
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from ..specs import split_import
from . import identity, importing
from .importing import Source
from .names import file_of, import_attribute, is_users, is_users_file, look_in, name_of, script_name

FOLDER = "code"  # within a run's


def _location(name: str) -> Path | None:
    """The file of a top-level module of the user's, or the folder of a package. None is run."""
    specs = (each.find_spec(name, None) for each in sys.meta_path if each is not importing.FINDER)
    spec = next(filter(None, specs), None)
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return None
    folders = list(spec.submodule_search_locations or ())
    file = Path(folders[0], "__init__.py") if folders else Path(str(spec.origin))
    if file.suffix != ".py" or not is_users_file(name, str(file)):
        return None
    return file.parent if folders else file


def _place_of(module: ModuleType | None) -> Path | None:
    """The same for one that is imported, from wherever that was."""
    file = Path(file_of(module))
    return None if file.suffix != ".py" else file.parent if file.stem == "__init__" else file


def _sources_in(folder: Path, files: Iterable[Path]) -> dict[str, Source]:
    """By module name. A folder with no `__init__.py` gets an empty one."""
    found: dict[str, Source] = {}
    for file in files:
        *packages, stem = file.relative_to(folder).with_suffix("").parts
        if file.is_file() and all(part.isidentifier() for part in (*packages, stem)):
            for depth in range(1, len(packages) + 1):
                empty = folder.joinpath(*packages[:depth], "__init__.py")
                found.setdefault(".".join(packages[:depth]), Source(empty, b"", empty))
            name = ".".join([*packages, stem]).removesuffix(".__init__")
            found[name] = Source(file, file.read_bytes(), file)
    return found


def _sources_at(place: Path | None) -> dict[str, Source]:
    """A package with compiled parts has none, since it can be imported only once."""
    if place is None or any(any(place.glob(f"**/*{end}")) for end in (".so", ".pyd")):
        return {}
    copies = {each.with_name(FOLDER) for each in place.glob("**/settings.json")}  # of runs in there
    files = (each for each in sorted(place.rglob("*.py")) if copies.isdisjoint(each.parents))
    return _sources_in(place.parent, files if place.is_dir() else [place])


@functools.cache  # every match and rating asks again, and parsing a project takes long
def _imports(text: bytes) -> list[str]:
    """Also those within functions, which may run much later."""
    names: list[str] = []
    with contextlib.suppress(SyntaxError, ValueError):  # importing it will say so
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return names


def _users_modules() -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if is_users(name)}


def _is_data(path: Path, folders: set[Path]) -> bool:
    """Whether it is a file of the user's. Libraries read many too, and keys are in hidden ones."""
    inside = [path.relative_to(folder) for folder in folders if path.is_relative_to(folder)]
    shown = any(not any(part[0] == "." for part in each.parts) for each in inside)
    is_code = path.suffix in (".py", ".pyc") or {"site-packages", "__pycache__"} & {*path.parts}
    return shown and not is_code and path.is_file()


class Code:
    def __init__(self, sources: dict[str, Source] | None = None, token: Any = None) -> None:
        self.sources = sources or {}
        self.modules: dict[str, ModuleType] = {}  # those that have been imported
        self.objects: dict[str, Any] = {}  # by name: given as they are, in place of an import
        self.data: dict[str, str] = {}  # a digest of each file that the modules read on import
        self.folder, self._token = str(Path.cwd()), token or uuid.uuid4()
        _known[self._token] = self

    @classmethod
    def in_memory(cls, names: Iterable[str] | None = None) -> Self:
        """Around modules that are imported already, by default all. They stay the same objects."""
        code, imported = cls(), _users_modules()
        script = {script_name(): sys.modules["__main__"]} if script_name() != "__main__" else {}
        code.add(imported if names is None else names, imported | script)
        code.modules = {name: each for name, each in imported.items() if name in code.sources}
        return code

    @classmethod
    def around(cls, *things: Any, named: bool = False) -> Self:
        """The same, with only those modules that these objects need."""
        functions = [each for thing in things for each in identity.of_dependencies(thing)[1]]
        names = {each.__module__ for each in functions}
        for each in (part for x in functions for part in identity.nested_codes(x.__code__)):
            names |= {op.argval for op in dis.get_instructions(each) if op.opname == "IMPORT_NAME"}
        # A script is copied only if the objects are named after it.
        names |= {name_of(thing).partition(":")[0] for thing in things if named}
        return cls.in_memory(filter(str.isidentifier, (x.partition(".")[0] for x in names)))

    @classmethod
    def of_run(cls, run: Path, saved: dict[str, Any]) -> Self:
        """The copy in a run's folder, given its `settings.json`. Before format 3 there was none."""
        look_in(str(Path.cwd()))
        folder = run.absolute() / FOLDER
        code = cls(_sources_in(folder, sorted(folder.rglob("*.py"))) if "code" in saved else {})
        if code.digest() != saved.get("code", code.digest()):
            raise ValueError(
                f"{run / FOLDER} is not the code that the run was trained with: put it back as it "
                "was, or copy the weights out of the folder to use them with your own files"
            )
        for name, source in code.sources.items():
            if original := _location(name.partition(".")[0]):
                home = original.parent / source.path.relative_to(folder)
                code.sources[name] = source._replace(home=home)
        return code

    def add(self, names: Iterable[str], imported: dict[str, ModuleType] | None = None) -> None:
        """Read those modules that are the user's, and any that they import."""
        waiting, seen = list(names), set(self.sources)
        while waiting:
            if (name := waiting.pop().partition(".")[0]) in seen:
                continue
            seen.add(name)
            found = _sources_at(_place_of((imported or {}).get(name)) or _location(name))
            self.sources |= found
            waiting += [each for source in found.values() for each in _imports(source.text)]

    def files(self) -> dict[str, bytes]:
        """By their paths within a copy."""
        return {
            name.replace(".", "/") + ("/__init__.py" if path.stem == "__init__" else ".py"): text
            for name, (path, text, _) in sorted(self.sources.items())
        }

    def digest(self) -> str:
        """Line endings make no difference to it, since git and editors change them."""
        texts = [(name, text.splitlines()) for name, text in self.files().items()]
        return identity.digest(repr(texts).encode())

    def edited(self) -> list[str]:
        """The files that now say something else, or are gone; but for the running script's."""
        now = Code()
        now.add(self.sources)
        files, own = now.files(), self.files()
        own.pop(f"{script_name()}.py", None)
        return [name for name, text in own.items() if files.get(name) != text]

    def require_as_imported(self, *things: Any) -> None:
        """A file that was edited after its import is not the code of the objects that it gave."""
        functions = [each for thing in things for each in identity.of_dependencies(thing)[1]]
        for path, text, _ in self.sources.values():
            # pytest, for one, rewrites the code that it imports.
            own = [
                each.__code__
                for each in functions
                if each.__code__.co_filename == str(path)
                and isinstance(each.__globals__.get("__loader__"), SourceFileLoader)
            ]
            codes = identity.nested_codes(compile(text, path, "exec")) if own else ()
            if {*map(identity.of_code, own)} - {*map(identity.of_code, codes)}:
                raise ValueError(
                    f"{path} has been edited since it was imported, so the run would keep other "
                    "code than it trains: reload it, or name your code as module:attribute"
                )

    def find(self, name: str) -> Any:
        """What "module:attribute" names. A module that is new here is read now."""
        if name in self.objects:
            return self.objects[name]
        module, attribute = split_import(name) or ("", "")
        if module in self.modules:
            with self.in_use():
                return import_attribute(module, attribute, self.folder)
        look_in(self.folder)
        self.add([module])
        before = _users_modules()
        with self.in_use(), importing.noting_reads() as read:
            found = import_attribute(module, attribute, self.folder)
        folders = {Path(self.folder), *(source.home.parent for source in self.sources.values())}
        self.data |= {path.name: identity.of_file(path) for path in read if _is_data(path, folders)}
        # Those that no text shows, as after a change to `sys.path`.
        more = {key: each for key, each in _users_modules().items() if key not in before}
        self.add(more, more)
        self.modules |= {key: sys.modules.pop(key) for key in more if key in self.sources}
        return found

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """Within it, imports of these modules give these texts, whatever the files now say."""
        return importing.only_from(dict(self.sources), self.modules)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.sources, self._token, self.folder)


_known: weakref.WeakValueDictionary[uuid.UUID, Code] = weakref.WeakValueDictionary()


def _received(sources: dict[str, Source], token: uuid.UUID, folder: str) -> Code:
    """Each process imports it once, however often it is sent there."""
    code = _known.get(token) or Code(None, token)
    code.sources, code.folder = sources | code.sources, folder
    return code
