"""The board game Potion Explosion as a reinforcement-learning environment."""

import gymnasium
import pettingzoo

from .agent import Agent, BatchedAgent
from .batch import GameBatch, Playout, Step
from .desks import Burner, Desk
from .engine.state import COLOURS, KINDS, PHASES
from .envs.aec import env
from .envs.single import PotionGymEnv
from .envs.vector import PotionVectorEnv
from .explosions import explode
from .formats.record import Record
from .game import Game
from .rules import Rules
from .spaces.actions import ACTIONS, Action, IllegalAction
from .spaces.layout import observation_layout, state_layout
from .spaces.symmetries import Symmetry, symmetries, symmetry
from .tile_maker import random_tiles
from .tiles import Tile

__version__ = "0.3.0"

__all__ = [
    "ACTIONS",
    "COLOURS",
    "KINDS",
    "PHASES",
    "Action",
    "Agent",
    "BatchedAgent",
    "Burner",
    "Desk",
    "Game",
    "GameBatch",
    "IllegalAction",
    "Playout",
    "PotionGymEnv",
    "PotionVectorEnv",
    "Record",
    "Rules",
    "Step",
    "Symmetry",
    "Tile",
    "env",
    "explode",
    "observation_layout",
    "random_tiles",
    "state_layout",
    "symmetries",
    "symmetry",
]

pettingzoo.register("aec", "potion_explosion-v0", "potion_env:env")
gymnasium.register(
    "PotionExplosion-v0",
    entry_point="potion_env:PotionGymEnv",
    vector_entry_point="potion_env:PotionVectorEnv",
)
