"""From an observation back to a game's struct, on which features can use the engine's kernels."""

from potion_env.engine.api import (
    AT,
    BELL,
    BURNERS,
    HELP,
    IN_DESK,
    PHASES,
    REACH,
    SEEN,
    TRACKS,
    WHITE,
    Array,
    Struct,
    bag,
    desk_start,
    kernel,
    read,
)

_PHASE_COUNT = len(PHASES)


@kernel
def rebuild(obs: Array, wilds: bool, game: Struct) -> None:
    """Rebuild as much of the game as the features need, with the observer in seat 0."""
    game.players, game.ectoplasm = obs[AT.players], wilds and obs[AT.expansions] == 1
    game.picked, game.marks, game.phase = obs[AT.picked] == 1, 0, 0
    game.effect = HELP
    for phase in range(_PHASE_COUNT):
        game.phase += phase * obs[AT.phase + phase]
    for effect in range(HELP):
        game.effect -= (HELP - effect) * obs[AT.effect + effect]
    for track in range(TRACKS):
        marbles = 0
        for row in range(SEEN):
            colour = read(obs, AT.tracks + 4 * (SEEN * track + row), 4)
            if wilds:
                colour |= read(obs, AT.wild_tracks + 2 * (SEEN * track + row), 2) << (8 * WHITE)
            if colour == 0:
                break
            marbles |= (bag.first_item(colour) + 1) << (4 * row)
        game.tracks[BELL, track] = marbles
        game.marks |= bag.items(read(obs, AT.marks + REACH * track, 8)) << (REACH * track)
    for place in range(game.players):
        desk, at = game.desks[place], desk_start(place)
        desk.held = read(obs, at + IN_DESK.held, 4)
        desk.triples = bag.items(read(obs, at + IN_DESK.triples, 8))
        if wilds:
            desk.held |= read(obs, AT.wild_held + 2 * place, 2) << (8 * WHITE)
        for burner in range(BURNERS):
            desk.needs[burner] = read(obs, at + IN_DESK.needs + 4 * burner, 4)
            layers = AT.green_layers + 4 * (BURNERS * place + burner)
            desk.green_layers[burner] = bag.items(read(obs, layers, 4)) if wilds else 0
