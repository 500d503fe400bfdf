"""Beginning a game from one of a list of positions.

Seeded games rest on the draws that `np.random.default_rng(game.rng)` would make, so this follows
NumPy's SeedSequence and PCG64 to the bit, where a kernel can do so.
"""

from .bits import high_product, overwrite
from .hidden import determinize, determinizing_rng
from .jit import kernel, routine
from .state import Array, Struct

_LOW = 0xFFFFFFFF
_SIGN = -(1 << 63)
_TIMES_HIGH, _TIMES_LOW = 0x2360ED051FC65DA4, 0x4385DF649FCCF645  # PCG64's multiplier

Wide = tuple[int, int]  # the upper and the lower half of 128 bits
Pool = tuple[int, int, int, int]


@kernel
def _hashed(word: int, key: int, factor: int) -> tuple[int, int]:
    """A hash of 32 bits, and the key for the next."""
    following = (key * factor) & _LOW
    word = ((word ^ key) * following) & _LOW
    return word ^ (word >> 16), following


@kernel
def _replaced(pool: Pool, place: int, word: int) -> Pool:
    a, b, c, d = pool
    a, b = word if place == 0 else a, word if place == 1 else b
    return a, b, word if place == 2 else c, word if place == 3 else d


@kernel
def _pool_of(seed: int) -> Pool:
    pool, key = (seed & _LOW, (seed >> 32) & _LOW, 0 * seed, 0 * seed), 0x43B0D7E5
    for place in range(4):
        word, key = _hashed(pool[place], key, 0x931E8875)
        pool = _replaced(pool, place, word)
    for source in range(4):
        for place in range(4):
            if place != source:
                word, key = _hashed(pool[source], key, 0x931E8875)
                word = (0xCA01F9DD * pool[place] - 0x4973F715 * word) & _LOW
                pool = _replaced(pool, place, word ^ (word >> 16))
    return pool


@kernel
def _seed_words(seed: int) -> Pool:
    """Four of 64 bits."""
    pool = words = _pool_of(seed)
    key = 0x8B51F9DD
    for place in range(4):
        low, key = _hashed(pool[2 * place % 4], key, 0x58F38DED)
        high, key = _hashed(pool[2 * place % 4 + 1], key, 0x58F38DED)
        words = _replaced(words, place, (high << 32) | low)
    return words


@kernel
def _sum(one: Wide, other: Wide) -> Wide:
    low = one[1] + other[1]
    return one[0] + other[0] + ((low ^ _SIGN) < (one[1] ^ _SIGN)), low


@kernel
def _next_state(state: Wide, increment: Wide) -> Wide:
    high, low = state
    high = high * _TIMES_LOW + low * _TIMES_HIGH + high_product(low, _TIMES_LOW)
    return _sum((high, low * _TIMES_LOW), increment)


@kernel
def _halved(bits: int) -> int:
    return (bits >> 1) & ~_SIGN


@kernel
def _output(state: Wide) -> int:
    bits, turn = state[0] ^ state[1], (state[0] >> 58) & 63
    return bits if turn == 0 else (_halved(bits) >> (turn - 1)) | (bits << (64 - turn))


@routine
def take_start(game: Struct, starts: Array) -> None:
    """Replace a new deal by one of the starts, with its hidden part dealt afresh."""
    a, b, c, d = _seed_words(game.rng)
    increment = (c << 1) | (d < 0), (d << 1) | 1
    state = _next_state(_next_state(_sum(increment, (a, b)), increment), increment)
    seed, count = _halved(_output(state)), len(starts)
    while True:  # Lemire's even draw, from each half of a number in turn
        state = _next_state(state, increment)
        for shift in (0, 32):
            scaled = ((_output(state) >> shift) & _LOW) * count
            if scaled & _LOW >= (_LOW + 1) % count:
                overwrite(game, starts[scaled >> 32])
                determinize(game, determinizing_rng(seed, 0))
                return
