"""The rules, as compiled kernels over one NumPy struct per game.

Private: names and layouts here may change. Kernels check nothing, so callers validate first.
Modules here import nothing from outside this folder, because the compile cache follows it alone.
"""
