"""What kernels may rely on: arithmetic that wraps, bags, and sharing rows among threads."""

import itertools
import threading

import numpy as np
import pytest

from potion_env.engine import bag
from potion_env.engine.bits import read
from potion_env.engine.cpu.threads import share, team_of
from potion_env.engine.jit import entry, routine


@entry
def overflows(numbers):
    return numbers[0] + 1 < numbers[0]


def test_integers_wrap_around():
    assert overflows(np.array([2**63 - 1]))
    assert not overflows(np.array([5]))


@entry
def combine(counts, other, results):
    marbles = read(counts, 0, 4)
    results[0], results[1] = bag.without(marbles, other), bag.common(marbles, other)
    results[2] = bag.items(marbles)


def test_bags_that_are_known_to_be_short_still_count_right():
    other, results = np.array([1, 0, 2, 127]), np.zeros(3, np.int64)
    for counts in itertools.product([0, 1, 3, 127], repeat=4):
        combine(np.array(counts, np.int8), bag.pack(other.tolist()), results)
        assert results.tolist() == [
            bag.pack(np.maximum(counts - other, 0).tolist()),
            bag.pack(np.minimum(counts, other).tolist()),
            sum(1 << colour for colour in range(4) if counts[colour]),
        ]


@routine
def visit(first, last, visits):
    for row in range(first, last):
        if visits[row] < 0:
            raise ValueError("a bad row")
        visits[row] += 1
    return last - first


@entry
def visit_all(team, visits):
    return share(team, len(visits), visit, (visits,))


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_row_is_visited_once(threads):
    for rows in (0, 1, 4, 1001):
        visits = np.zeros(rows, np.int64)
        assert {visit_all(team_of(threads), visits) for _ in range(200)} == {rows}
        assert (visits == 200).all()


def test_an_error_on_any_thread_is_raised():
    with pytest.raises(ValueError, match="a bad row"):
        visit_all(team_of(1), np.array([0, -1]))
    with pytest.raises(RuntimeError, match="threads=1"):
        visit_all(team_of(2), np.array([0, -1]))
    assert visit_all(team_of(2), np.array([0, 0])) == 2


@routine
def meet(first, last, arrived):
    """Wait for the other row, which only another thread can reach meanwhile."""
    arrived[first] = 1
    for _ in range(2 * 10**9):
        if has_arrived(arrived, 1 - first):
            return 1
    return 0


@routine
def has_arrived(arrived, row):
    return arrived[row]


@entry
def meet_all(team, arrived):
    return share(team, 2, meet, (arrived,))


def test_a_helper_works_beside_its_caller_and_ends_with_it():
    def call():
        meet_all(team_of(1), np.ones(2, np.int64))  # compiled before the helper starts to wait
        met.append(meet_all(team_of(2), np.zeros(2, np.int64)))
        helpers.extend(set(threading.enumerate()) - before - {threading.current_thread()})

    met, helpers, before = [], [], set(threading.enumerate())
    caller = threading.Thread(target=call)
    caller.start()
    caller.join()
    assert met == [2]
    (helper,) = helpers
    helper.join(30)
    assert not helper.is_alive()
