"""The rules, as compiled kernels over one NumPy struct for each game.

The kernels here serve any processor; `cpu/` and `cuda/` make machine code of them, and run it over
many games. Names and layouts may change. Kernels check nothing, so callers validate first. Modules
here import nothing from outside this folder. Agents import only `api.py`.
"""
