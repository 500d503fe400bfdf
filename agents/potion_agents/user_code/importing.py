"""The hooks into Python by which a `Code` is imported."""

import contextlib
import functools
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple


class Source(NamedTuple):
    path: Path
    text: bytes
    home: Path  # its `__file__`, by which it may find its data: the original, even for a copy


class _Layer(NamedTuple):
    sources: dict[str, Source]
    modules: dict[str, ModuleType]  # those of them that have been imported


_layers: dict[object, _Layer] = {}  # the latest wins; on threads they may end in any order
_set_aside: dict[str, ModuleType | None] = {}  # what `sys.modules` held before the first
_switching = threading.RLock()


def _layer_of(name: str) -> _Layer | None:
    return next((each for each in reversed([*_layers.values()]) if name in each.sources), None)


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, layer: _Layer) -> None:
        self._source, self._modules = layer.sources[name], layer.modules
        super().__init__(name, str(self._source.path))

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._source.text, self.path)

    def exec_module(self, module: ModuleType) -> None:
        self._modules[self.name], module.__file__ = module, str(self._source.home)
        try:
            super().exec_module(module)
        except BaseException:
            del self._modules[self.name]
            raise


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if (layer := _layer_of(name)) is None:
            return None
        loader = _Loader(name, layer)
        return importlib.util.spec_from_file_location(name, loader.path, loader=loader)


FINDER = _Finder()


def _show(names: dict[str, Source]) -> None:
    for name in names:
        layer = _layer_of(name)
        if module := layer.modules.get(name) if layer else _set_aside.pop(name):
            sys.modules[name] = module
        else:
            sys.modules.pop(name, None)


@contextlib.contextmanager
def only_from(sources: dict[str, Source], modules: dict[str, ModuleType]) -> Iterator[None]:
    """Imports of these names give `modules`, or add to them. Afterwards all is as it was."""
    with _switching:
        if FINDER not in sys.meta_path:
            sys.meta_path.insert(0, FINDER)
        _set_aside.update({name: sys.modules.get(name) for name in sources if not _layer_of(name)})
        _layers[key := object()] = _Layer(sources, modules)
        _show(sources)
    try:
        yield
    finally:
        with _switching:
            del _layers[key]
            _show(sources)


_reads: list[set[Path]] = []


def _note(event: str, args: tuple[Any, ...]) -> None:
    if event == "open" and _reads and not isinstance(args[0], int):
        for paths in _reads if not args[2] & (os.O_WRONLY | os.O_RDWR) else ():
            paths.add(Path(os.fsdecode(args[0])).absolute())


_start_noting = functools.cache(lambda: sys.addaudithook(_note))  # no hook can be removed


@contextlib.contextmanager
def noting_reads() -> Iterator[set[Path]]:
    """Gives the files that are opened within it, only to be read."""
    _start_noting()
    _reads.append(paths := set[Path]())
    try:
        yield paths
    finally:
        _reads[:] = [each for each in _reads if each is not paths]
