"""One game's part in the step of a `TensorBatch`, on either processor."""

from .bits import overwrite
from .chance import stream
from .deal import deal
from .ending import MARGIN, add_standing, is_terminated, is_truncated, share_of_win, to_margins
from .jit import kernel
from .legal import count_legal, is_legal, next_legal, random_action, write_mask
from .observation import observe, write_secrets
from .per_game import ByteRows, Dice, FlagRows, Flags, FloatRows, Games, Integers, per_game
from .starts import take_start
from .state import OVER, Array, Struct
from .turn import play


@kernel
def play_for_rewards(game: Struct, action: int, reward_mode: int, rewards: Array) -> None:
    """Play a legal action, and write each seat's reward into zeros."""
    add_standing(game, reward_mode, -1, rewards)
    play(game, action)
    add_standing(game, reward_mode, 1, rewards)
    if reward_mode == MARGIN:
        to_margins(rewards)


@kernel
def deal_again(game: Struct, row: int) -> None:
    game.rng = stream(game.rng, row)  # its own sequence, even if it was copied from another row
    deal(game)


@kernel
def _play_on(game: Struct, action: int, skipping: Array) -> None:
    """Play an action if it is legal, and then the forced moves of the seats that skip theirs."""
    while is_legal(game, action):
        play(game, action)
        is_forced = skipping[game.seat] and count_legal(game) == 1
        action = next_legal(game, 0) if is_forced else -1


@per_game()
def note_illegal(
    i: int, games: Games, actions: Integers, active: Flags, refused: Flags, which: Integers
) -> None:
    if active[i] and not refused[i] and not is_legal(games[i], actions[i]):
        refused[i], which[i] = True, actions[i]


@per_game()
def step_game(
    i: int,
    games: Games,
    actions: Integers,
    active: Flags,
    skipping: FlagRows,
    reward_mode: int,
    starts: Games,
    ended: Games,
    seats: Integers,
    rewards: FloatRows,
    points: FloatRows,
    terminated: Flags,
    truncated: Flags,
    shares: FloatRows,
    scores: FloatRows,
) -> None:
    """A game that is over goes to `ended`, and begins again. The outputs start at `seats`."""
    game = games[i]
    for seat in range(game.players):
        rewards[i, seat], points[i, seat] = 0, -game.desks[seat].score
    add_standing(game, reward_mode, -1, rewards[i])
    _play_on(game, actions[i] if active[i] else -1, skipping[i])
    add_standing(game, reward_mode, 1, rewards[i])
    if reward_mode == MARGIN:
        to_margins(rewards[i])

    terminated[i], truncated[i] = is_terminated(game), is_truncated(game)
    for seat in range(game.players):
        points[i, seat] += game.desks[seat].score
        shares[i, seat] = share_of_win(game, seat)
        scores[i, seat] = game.desks[seat].score if game.phase == OVER else 0
    if game.phase == OVER:
        overwrite(ended[i], game)
        deal_again(game, i)
        if len(starts):
            take_start(game, starts)
    seats[i] = game.seat


@per_game(fills_row=True)
def observe_mover(i: int, games: Games, observations: ByteRows) -> None:
    observe(games[i], games[i].seat, observations[i])


@per_game(fills_row=True)
def mask_mover(i: int, games: Games, masks: FlagRows) -> None:
    write_mask(games[i], masks[i])


@per_game()
def reveal(i: int, games: Games, seen: int, states: ByteRows) -> None:
    """Into zeros: seat 0's observation, which is `seen` long, and then all that is hidden."""
    observe(games[i], 0, states[i])
    write_secrets(games[i], states[i][seen:])


@per_game()
def choose_at_random(i: int, games: Games, dice: Dice, actions: Integers) -> None:
    actions[i] = random_action(games[i], dice[i])


TENSOR_KERNELS = note_illegal, step_game, observe_mover, mask_mover, reveal, choose_at_random
