"""From LLVM's code to the processor's, with no work done twice. This relies on numba's internals.

Left to itself, numba optimises a function together with all that it calls, then again with each
caller, and so on upwards. Here a kernel is only tidied, and waits to be inlined. A routine becomes
machine code once, which all its callers share.
"""

import hashlib
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen
from numba.core.runtime import rtsys

_loaded: set[str] = set()  # the symbols of the routines that are in this process


def load_routines(generator: Any, routines: dict[str, bytes]) -> None:
    for symbol in routines.keys() - _loaded:
        generator._engine._ee.add_object_file(llvm.ObjectFileRef.from_data(routines[symbol]))
        _loaded.add(symbol)


class _Library(codegen.JITCodeLibrary):
    """The code of one function."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.routines: dict[str, bytes] = {}  # machine code by symbol, of all that this needs
        self.portable: dict[str, bytes] = {}  # the same routines as LLVM's code, for a GPU

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _link_callees(self) -> None:
        for callee in dict.fromkeys(self._linking_libraries):
            self.routines |= getattr(callee, "routines", {})  # numba's own functions have none
            self.portable |= getattr(callee, "portable", {})
            if not isinstance(callee, RoutineLibrary) and callee is not rtsys.library:
                self._final_module.link_in(callee._get_module_for_linking(), preserve=True)

    def _definitions(self) -> list[Any]:
        symbols = (*self._final_module.functions, *self._final_module.global_variables)
        return [symbol for symbol in symbols if not symbol.is_declaration]

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class KernelLibrary(_Library):
    """Code for inlining. It never becomes machine code by itself."""

    def finalize(self) -> None:
        self._link_callees()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder())
        self._finalized = True


class RoutineLibrary(_Library):
    """Machine code that callers find by its symbol."""

    def emit(self, name: str) -> str:
        """Make machine code of the function that numba calls `name`, and return its symbol.

        Entries that other processes have cached bring their own copies of routines. A symbol is a
        digest of the code, so copies with one symbol can stand in for each other.
        """
        self._link_callees()
        for symbol in self._definitions():
            if symbol.name != name:
                symbol.linkage = llvm.Linkage.internal
        module, portable = self._final_module, self._final_module.clone()
        self._optimize_final_module()
        unique = f"{self.name}.{hashlib.sha256(module.as_bitcode()).hexdigest()}"
        module.get_function(name).name = portable.get_function(name).name = unique
        self.portable[unique] = portable.as_bitcode()
        self.routines[unique] = self._codegen._tm.emit_object(module)
        self._finalized = True
        return unique


class EntryLibrary(_Library):
    """Machine code that Python can call. In the cache, it is kept with the routines it needs."""

    def finalize(self) -> None:
        self.enable_object_caching()
        self._link_callees()
        self._optimize_final_module()
        load_routines(self._codegen, self.routines)
        self._finalize_final_module()
