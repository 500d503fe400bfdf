"""The rules, as compiled kernels over one NumPy struct for each game.

Names and layouts here may change. Kernels check nothing, so callers validate first. Modules here
import nothing from outside this folder. Agents import only `api.py`.
"""
