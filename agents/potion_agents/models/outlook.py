"""Hand-made look-ahead for the scorer's features: how the turn would stand after an action.

An action's outlook is what the player would hold after it, after any marks that it still needs,
and after the best regular pick if that is still to come. It uses only the visible marbles.
Weights depend on all of this: a change needs a new version of the features.
"""

import numpy as np

from potion_env.engine.api import (
    ABYSSAL,
    BALM,
    BASE_COLOURS,
    BASE_MARBLES,
    BELL,
    BURNERS,
    CELLS,
    EFFECTS,
    HELP,
    LAVAMANCING,
    LOVE,
    MAGNETISM,
    MAX_PLAYERS,
    NO_TILE,
    POOL,
    PRISMATIC,
    PRISMATIC_LIMIT,
    REACH,
    TRACKS,
    WISDOM,
    Struct,
    all_wants,
    bag,
    cascade,
    cells_in,
    colour_at,
    cut,
    has,
    height,
    kernel,
    lowest,
    markable,
    marks_suffice,
    routine,
    row_of,
    take_cells,
    track_of,
    wants,
    without_lowest,
)

from ..heuristics.greedy import finish_marks, fit, marbles_at

NO_PICK = UNKNOWN = -1
WORST = -(1 << 20)
PER_HOLE, _PER_POOLED, _PER_TILE = 8, 3, 12  # a desk's worth

# What is worked out once for each observation.
NOTES = np.dtype(
    [
        ("tracks", "i8", TRACKS),  # as observed, to undo a trial
        ("count", "i8"),  # of different hauls
        ("hauls", "i8", CELLS),
        ("cells", "i8", CELLS),  # for each of those, the set of picks that give it
        ("bottom", "i8"),  # bag: one of each colour in the bottom row
        ("runs", "i8"),  # bag: the longest run of each colour, if it is of two or more
        ("best_marks", "i8", len(EFFECTS)),  # by effect, or UNKNOWN
        ("worths", "i8", CELLS),  # of each legal cell
        ("marks", "i8", CELLS),  # the marks that it leads to
        ("their_combos", "i8", TRACKS),  # the next player's best haul with Little Help
        ("points", "i8", (MAX_PLAYERS, BURNERS)),  # of each tile
        ("kinds", "i8", (MAX_PLAYERS, BURNERS)),  # a bag of its kind
    ]
)


@kernel
def _note_haul(notes: Struct, haul: int, cell: int) -> None:
    for known in range(notes.count):
        if notes.hauls[known] == haul:
            notes.cells[known] |= 1 << cell
            return
    notes.hauls[notes.count], notes.cells[notes.count] = haul, 1 << cell
    notes.count += 1


@routine
def take_notes(game: Struct, notes: Struct) -> None:
    notes.count = notes.bottom = notes.runs = 0
    for effect in range(len(notes.best_marks)):
        notes.best_marks[effect] = UNKNOWN
    for track in range(TRACKS):
        marbles = notes.tracks[track] = game.tracks[BELL, track]
        notes.their_combos[track], run = UNKNOWN, 0
        for row in range(min(REACH, height(marbles))):
            _note_haul(notes, cascade(marbles, row, game.ectoplasm)[1], REACH * track + row)
            colour = colour_at(marbles, row)
            run = run + 1 if row and colour == colour_at(marbles, row - 1) else 1
            if row == 0:
                notes.bottom |= bag.one(colour)
            elif run > 1:
                notes.runs += bag.without(run * bag.one(colour), notes.runs)


@kernel
def undo(game: Struct, notes: Struct) -> None:
    for track in range(TRACKS):
        game.tracks[BELL, track] = notes.tracks[track]


@kernel
def stand_ins(desk: Struct, held: int, free: int) -> int:
    """Held marbles that could fill any hole: wilds, and up to `free` by Prismatic Joy."""
    spare = bag.without(held, all_wants(desk))
    return bag.size(spare & ~BASE_MARBLES) + min(free, bag.size(spare & BASE_MARBLES))


@kernel
def short_of(desk: Struct, burner: int, held: int) -> int:
    """The holes of a tile that marbles of their own colour would leave empty."""
    return bag.size(desk.needs[burner]) - fit(held, wants(desk, burner))


@routine
def fill(desk: Struct, held: int, free: int) -> tuple[int, int, int]:
    """The holes left, the marbles left, and the set of burners whose tiles would be complete."""
    holes, wild = bag.size(desk.needs[0] + desk.needs[1]), stand_ins(desk, held, free)
    filled = min(holes, fit(held, all_wants(desk)) + wild)
    complete = 0
    for burner in range(BURNERS):
        enough = filled == holes or (complete == 0 and short_of(desk, burner, held) <= wild)
        complete |= (enough and desk.tile[burner] != NO_TILE) << burner
    return holes - filled, bag.size(held) - filled, complete


@kernel
def worth(desk: Struct, held: int, free: int) -> int:
    """A rough order of outlooks, to choose the marks and the pick that are described."""
    holes, marbles, complete = fill(desk, held, free)
    tiles = (complete & 1) + (complete >> 1)
    return _PER_TILE * tiles + _PER_POOLED * min(POOL, marbles) - PER_HOLE * holes


@routine
def best_pick(
    game: Struct, notes: Struct, desk: Struct, held: int, free: int
) -> tuple[int, int, int]:
    """The worth, the cell and the haul of the best pick, in the tracks as a trial left them."""
    best, best_cell, best_haul, changed = WORST, NO_PICK, 0, 0
    for track in range(TRACKS):
        marbles = game.tracks[BELL, track]
        if marbles == notes.tracks[track]:
            continue
        changed |= cells_in(track)
        for row in range(1, min(REACH, height(marbles))):
            _, haul, chain = cascade(marbles, row, game.ectoplasm)
            value = worth(desk, held + haul, free) if chain else WORST
            if value > best:
                best, best_cell, best_haul = value, REACH * track + row, haul
    for known in range(notes.count):  # single marbles are found here, in the other tracks
        cells, haul = notes.cells[known] & ~changed, notes.hauls[known]
        value = worth(desk, held + haul, free) if cells else WORST
        if value > best:
            best, best_cell, best_haul = value, lowest(cells), haul
    if best_cell == NO_PICK:
        best = worth(desk, held, free)
    return best, best_cell, best_haul


@routine
def best_in_track(marbles: int, whites: bool, desk: Struct, held: int) -> tuple[int, int]:
    """The worth and the haul of the best pick in one track that sets off an explosion."""
    best, best_haul = worth(desk, held, 0), 0
    for row in range(1, min(REACH, height(marbles))):
        _, haul, chain = cascade(marbles, row, whites)
        value = worth(desk, held + haul, 0) if chain else WORST
        if value > best:
            best, best_haul = value, haul
    return best, best_haul


@routine
def best_combo(marbles: int, whites: bool, desk: Struct, held: int) -> int:
    """The best haul from one track, by Little Help and then a pick."""
    best, best_haul = WORST, 0
    for row in range(min(REACH, height(marbles))):
        colour = colour_at(marbles, row)
        if row == 0 or colour != colour_at(marbles, row - 1):  # else it leaves the same track
            value, haul = best_in_track(
                cut(marbles, row, 1)[0], whites, desk, held + bag.one(colour)
            )
            if value > best:
                best, best_haul = value, haul + bag.one(colour)
    return best_haul


@routine
def their_best_combo(game: Struct, notes: Struct) -> int:
    """The same for the next player, over the tracks as a trial left them."""
    desk, best, best_haul = game.desks[1], WORST, 0
    for track in range(TRACKS):
        marbles, haul = game.tracks[BELL, track], notes.their_combos[track]
        if marbles != notes.tracks[track] or haul == UNKNOWN:
            haul = best_combo(marbles, game.ectoplasm, desk, desk.held)
        if marbles == notes.tracks[track]:
            notes.their_combos[track] = haul
        value = worth(desk, desk.held + haul, 0)
        if value > best:
            best, best_haul = value, haul
    return best_haul


@routine
def next_fit(game: Struct, notes: Struct, holes: int) -> int:
    """The most of a bag of holes that a later pick would fill, in tracks not yet touched."""
    untouched, best = 0, 0
    for track in range(TRACKS):
        if game.tracks[BELL, track] == notes.tracks[track]:
            untouched |= cells_in(track)
    for known in range(notes.count):
        if notes.cells[known] & untouched:
            best = max(best, fit(notes.hauls[known], holes))
    return best


@kernel
def try_pick(game: Struct, cell: int) -> int:
    after, haul, _ = cascade(game.tracks[BELL, track_of(cell)], row_of(cell), game.ectoplasm)
    game.tracks[BELL, track_of(cell)] = after
    return haul


@routine
def try_marks(game: Struct, effect: int, marks: int) -> int:
    """Take the marked marbles out; return those that the player gets."""
    marbles = take_cells(game, marks)
    return 0 if effect == LAVAMANCING else marbles


@routine
def _worth_of_marks(game: Struct, notes: Struct, effect: int, marks: int) -> int:
    desk = game.desks[0]
    if game.picked:
        return worth(desk, desk.held + (0 if effect == LAVAMANCING else marbles_at(game, marks)), 0)
    value = best_pick(game, notes, desk, desk.held + try_marks(game, effect, marks), 0)[0]
    undo(game, notes)
    return value


@routine
def best_marks_with(game: Struct, notes: Struct, effect: int, marks: int) -> tuple[int, int]:
    """The worth of the best marks that include these, and those marks."""
    desk = game.desks[0]
    wanted = 0 if effect == LAVAMANCING else bag.without(all_wants(desk), desk.held)
    # A first mark of Magnetism or Balm can go on upwards or downwards.
    options = marks if marks_suffice(effect, marks) else markable(game, effect, marks)
    best, best_marks = WORST, marks
    while options:
        finished = finish_marks(game, effect, marks | (1 << lowest(options)), wanted)
        value = _worth_of_marks(game, notes, effect, finished)
        if value > best:
            best, best_marks = value, finished
        options = without_lowest(options) & ~marks
    return best, best_marks


@routine
def best_marks_for(game: Struct, notes: Struct, effect: int) -> int:
    effect = WISDOM if effect == HELP else effect  # they take the same
    if notes.best_marks[effect] == UNKNOWN:
        best, notes.best_marks[effect], cells = WORST, 0, markable(game, effect, 0)
        while cells:
            value, marks = best_marks_with(game, notes, effect, 1 << lowest(cells))
            if value > best:
                best, notes.best_marks[effect] = value, marks
            cells = without_lowest(cells)
    return notes.best_marks[effect]


@routine
def potion_fill(game: Struct, notes: Struct, kinds: int, holes: int, spare: int) -> int:
    """About how many of a bag of holes the best of a set of potions would fill."""
    best = has(kinds, WISDOM) * 1
    if has(kinds, MAGNETISM):
        best = 1 + (bag.size(bag.one_of_each(holes)) > 1)
    if has(kinds, ABYSSAL):
        best = max(best, fit(notes.bottom, holes))
    if has(kinds, BALM):
        for colour in range(BASE_COLOURS):
            best = max(best, bag.count(bag.common(notes.runs, holes), colour))
    if has(kinds, LOVE):
        for place in range(1, game.players):
            best = max(best, fit(game.desks[place].held, holes))
    if has(kinds, PRISMATIC):
        best = max(best, min(PRISMATIC_LIMIT, spare))
    return min(best, bag.size(holes))
