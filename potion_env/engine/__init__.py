"""The rules, as compiled kernels over one NumPy struct for each game.

The kernels here serve any processor; `cpu/` and `cuda/` make machine code of them, and run it over
many games. Names and layouts may change. Kernels check nothing, so callers validate first. Modules
here import nothing from outside this folder. Agents import only `api.py`.

When you work on kernels:

- Change `tests/model.py` along with a rule, and the words in `render/rulebook.py`.
- `jit.py` has the kinds of kernel. None allocates, integers wrap around, and bounds are checked
  only under NUMBA_BOUNDSCHECK=1.
- Use a new `@entry` in `potion_agents/compiling.py` too, so that `potion compile` reaches it.
- A `@per_game` kernel may use only those of the CPU's instructions that `cuda/ptx.py` replaces. It
  must not shift by 64 or more, on which the processors differ.
- Keep an optimisation only if `make bench` shows that it pays; `benchmarks/hot_spots.py` says where
  the time goes. Run `make test-slow` before raising numba's cap.
"""
