"""From a `per_game` kernel to PTX, which the driver compiles. This relies on numba's internals.

It starts from the LLVM code that the CPU's kernels are made from, so it needs no GPU or toolkit.
"""

import functools
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.types.containers import BaseTuple

from ..bits import DEPOSIT
from ..cache import KernelCache
from ..jit import compiling
from ..per_game import PerGame
from ..progress import holding_signals
from .blocks import thread_kernel

_TRIPLE = "nvptx64-nvidia-cuda"
_OLDEST_GPU, _PTX_VERSION = "sm_70", "+ptx70"  # the driver compiles it for any later one

# The name in PTX, and the parameters. numba's functions first take places for a result and an
# error. No legal move raises one.
_LAUNCHER = """
declare i32 @"{callee}"(ptr, ptr, {kinds})
define ptx_kernel void @{name}({parameters}) {{
  %result = alloca ptr
  %error = alloca ptr
  call i32 @"{callee}"(ptr %result, ptr %error, {parameters})
  ret void
}}
"""

# In place of the CPU's instruction, for the one bit that `nth_bit` deposits: while that is not the
# lowest, drop the lowest place.
_DEPOSIT = """
define i64 @deposit(i64 %bit, i64 %places) {
start:
  br label %next
next:
  %left = phi i64 [%bit, %start], [%halved, %next]
  %free = phi i64 [%places, %start], [%fewer, %next]
  %halved = lshr i64 %left, 1
  %below = sub i64 %free, 1
  %fewer = and i64 %free, %below
  %found = icmp eq i64 %halved, 0
  br i1 %found, label %done, label %next
done:
  %lowest = xor i64 %free, %fewer
  ret i64 %lowest
}
"""


def _modules(work: PerGame) -> list[Any]:
    """LLVM's code: of the launcher, of the kernel, and of all that this calls."""
    arguments = (
        types.Array(numba.from_dtype(column.dtype), column.ndim, "C") if column else types.int64
        for column in work.columns
    )
    function = thread_kernel(work)
    function.compile((BaseTuple.from_types(list(arguments)),))
    (compiled,) = function.overloads.values()
    own, callee = compiled.library._get_module_for_linking().clone(), compiled.fndesc.mangled_name
    kinds = [str(argument.type) for argument in own.get_function(callee).arguments][2:]
    launcher = _LAUNCHER.format(
        name=work.function.__name__,
        callee=callee,
        kinds=", ".join(kinds),
        parameters=", ".join(f"{kind} %a{place}" for place, kind in enumerate(kinds)),
    )
    routines = map(llvm.parse_bitcode, compiled.library.portable.values())
    texts = (str(module).replace(DEPOSIT, "deposit") for module in (own, *routines))
    return [llvm.parse_assembly(text) for text in (launcher, *texts, _DEPOSIT)]


def _compile(work: PerGame) -> str:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(_OLDEST_GPU, _PTX_VERSION, 3)
    whole, *parts = _modules(work)
    for module in (whole, *parts):
        module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
    for module in parts:
        whole.link_in(module)
    for symbol in (*whole.functions, *whole.global_variables):
        if not symbol.is_declaration and symbol.name != work.function.__name__:
            symbol.linkage = llvm.Linkage.internal
            if symbol.is_function:  # only then can LLVM tell which memory a pointer is in
                symbol.add_function_attribute("alwaysinline")
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(whole, builder)
    return str(machine.emit_assembly(whole))


@functools.cache
def ptx_of(work: PerGame) -> str:
    """It has one kernel, which is named as the function is."""

    def compile_afresh() -> str:
        name = f"{work.function.__name__} for the GPU"
        with holding_signals(), global_compiler_lock, compiling(name):
            return _compile(work)

    return KernelCache(work.function).remembered("PTX", compile_afresh)
