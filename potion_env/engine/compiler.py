"""From Python to LLVM's code, by the shortest way. This relies on numba's internals."""

from typing import Any

from numba.core import compiler, lowering, typed_passes, types, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.types.containers import BaseTuple

from .cpu.linking import EntryLibrary, KernelLibrary, RoutineLibrary


def _unsigned(index: Any) -> Any:
    if isinstance(index, BaseTuple):
        return BaseTuple.from_types([_unsigned(each) for each in index])
    return types.uintp if isinstance(index, types.Integer) else index


def _from_the_start(signature: Any) -> Any:
    target, index, *rest = signature.args
    if not isinstance(target, types.Array):
        return signature
    return signature.replace(args=(target, _unsigned(index), *rest))


class _Lower(lowering.Lower):
    """An index counts from the start of an array, which saves testing the sign of each.

    Integers wrap around. numba leaves signed overflow undefined, which bags and tracks run into:
    they use all 64 bits.
    """

    def post_lower(self) -> None:
        super().post_lower()
        for block in self.function.blocks:
            for instruction in block.instructions:
                instruction.flags[:] = [flag for flag in instruction.flags if flag != "nsw"]

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        return super().lower_getitem(result, expr, array, index, _from_the_start(signature))

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        return super().lower_setitem(array, index, value, _from_the_start(signature))


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name = "potion_env_lowering"
    lowering_class = _Lower


# numba's other passes are for closures, `with` blocks, array expressions and parallel loops.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class _Compiler(compiler.CompilerBase):
    library: type

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("potion_env")
        for each in _PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = self.library is not EntryLibrary
        return super().compile_extra(function)


class KernelCompiler(_Compiler):
    library = KernelLibrary


class RoutineCompiler(_Compiler):
    library = RoutineLibrary

    def compile_extra(self, function: Any) -> Any:
        compiled = super().compile_extra(function)
        compiled.fndesc.mangled_name = compiled.library.emit(compiled.fndesc.mangled_name)
        return compiled


class NoAliasCompiler(RoutineCompiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.flags.noalias = True
        return super().compile_extra(function)


class EntryCompiler(_Compiler):
    library = EntryLibrary
