"""All of the engine that the built-in agents may import. It is not for users' programs.

An agent's kernels work on structs: rows of the dtype `GAME`, whose fields `state.py` lists. In
Python, `structs_of(batch)` gives them, and `batch_of(rules, structs)` makes a batch of them; both
are in `potion_env.batch`.

- A kernel neither allocates nor checks its input. Its caller passes it the memory that it needs.
- A struct also holds what is hidden. Call `determinize` or `strip_hidden_marbles` on a copy before
  playing ahead, mask a track with `SEEN_ROWS`, and read only the tops of the stacks.
  An agent that never plays ahead, and reads only what is visible, may be marked `visible_only`.
- An agent works out no rule for itself. If it needs one more, add that here.
"""

# isort: skip_file

# Compiling, and naming the parts of a feature vector.
from .jit import entry, kernel, routine
from .cache import require_writable
from .progress import seconds_compiling
from .fields import offsets

# Kernels for a `TensorBatch`, on either processor.
from .per_game import Dice, Games, Integers, per_game
from .steps import TENSOR_KERNELS
from .cpu.rows import run_on_cpu
from .cuda.ptx import ptx_of

# The struct, and the game's constants.
from .state import GAME, Array, Struct, take
from .state import ALL_KINDS, BASE_COLOURS, BASE_MARBLES, BASE_PLAYERS, MAX_PLAYERS
from .state import ALL_COLOURS, GREEN, WHITE
from .state import BELL, OTHER, CELLS, REACH, SEEN, TRACKS
from .state import BURNERS, NO_TILE, POOL, SKILL_POINTS, STACKS
from .state import PHASES, DRAFT, TURN, MARKING, PLACING_FREELY, THRIFTYMIND, DRAWING
from .state import TIEBREAK, OVER
from .state import EFFECTS, MARKING_EFFECTS, HELP, LAVAMANCING, LOVE, PRISMATIC, SANDS
from .state import ABYSSAL, BALM, MAGNETISM, WISDOM, HELP_COST, PRISMATIC_LIMIT
from .variants import has_two_dispensers, has_wilds, help_cost, skill_points

# Bags, sets and bytes. `overwrite` copies one struct over another.
from . import bag
from .bits import all_below, bit_length, count_bits, has, lowest, overwrite, read, without_lowest

# Playing.
from .turn import play
from .legal import count_legal, is_legal, legal_cells, next_legal, nth_legal, update_legal

# Replying to a learner in an environment.
from .cpu.seats import Learner, is_opponents_move, play_and_pay

# Decoding actions.
from .numbering import ASK_HELP, BASE_OFFER, DONE, DRAW, DRINK
from .numbering import is_cell, is_drafting, is_drawing, is_drinking, is_ending
from .numbering import is_exchanging, is_placing, is_stealing
from .numbering import exchange_of, kept_by, opponent_of, placing, starter_of

# Chance, and what is hidden.
from .chance import roll, scramble, stream
from .hidden import determinize, strip_hidden_marbles, visible_key

# One track, and the dispenser.
from .cascade import bag_of, cascade, colour_at, cut, height
from .dispenser import BOTTOM_CELLS, SEEN_ROWS, cells_in, colour_in, reachable, row_of, track_of
from .dispenser import preview, refresh_previews, take_cells

# Tiles, desks and potions.
from .tile import kind_of, points_of, recipe_of
from .desk import all_wants, has_empty_burner, has_match, wants
from .desk import stack_height, stack_top, stacks_with_tiles
from .potions import markable, marks_suffice, most_marks, repeatable, seat_after

# Skill tokens, and the end.
from .skills import ALIKE, DIFFERENT, TENTH, spare_tiles
from .skills import five_is_open, has_new_five, new_triples, triple_is_open
from .ending import end_is_triggered, margin, share_of_win

# Where the observation's fields start.
from .fields import AT, IN_DESK
from .observation import desk_start, tile_starts
