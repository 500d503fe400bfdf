"""`GameBatch`."""

import copy
import hashlib
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import potion_agents
from potion_env import KINDS, Game, GameBatch, IllegalAction
from support import VARIANTS, midgame, played, position, python


def started(size=8, **settings):
    batch = GameBatch(size, **{"seed": 0} | settings)
    return batch, batch.reset()


def run(batch, steps):
    return [batch.step(batch.random_actions()) for _ in range(steps)]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_batch_plays_as_single_games_do(variant):
    batch, step = started(3, autoreset=False, **VARIANTS[variant])
    games = list(batch)
    assert games[0].to_dict() == Game(seed=0, **VARIANTS[variant]).to_dict()
    while not batch.is_over.all():
        actions = batch.random_actions()
        step = batch.step(actions)
        for i, game in enumerate(games):
            if not game.is_over:
                game.play(actions[i])
            assert (step.observation[i] == game.observe()).all()
            assert (step.action_mask[i] == game.action_mask()).all()
            assert (step.current_player[i], step.terminated[i]) == (
                game.current_player,
                bool(game.winners),
            )
    assert batch.scores.tolist() == [game.scores for game in games]
    assert [row.nonzero()[0].tolist() for row in batch.winners] == [game.winners for game in games]
    assert (batch.state() == [game.state() for game in games]).all()
    assert (batch.observe([1, 0, 1]) == [games[i].observe(1 - i % 2) for i in range(3)]).all()
    assert batch.keys().tolist() == [game.key() for game in games]


def test_games_do_not_depend_on_batch_size_threads_or_buffers():
    batches = [started(5)[0], started(64, threads=3)[0], started(9, reuse_buffers=True)[0]]
    last = [run(batch, 900)[-1].observation[:5] for batch in batches]
    assert (last[0] == last[1]).all()
    assert (last[0] == last[2]).all()
    scores = [batch.playout().scores[:5].tolist() for batch in batches]
    assert scores[0] == scores[1] == scores[2]


@pytest.mark.parametrize("size", [1, 3, 300])
def test_threads_give_the_same_steps_whether_they_are_awake_or_asleep(size):
    def steps(threads):
        batch, seen = started(size, threads=threads, reward="margin")[0], hashlib.sha256()
        for number in range(500):
            if number % 100 == 0:
                time.sleep(0.02)
            step = batch.step(batch.random_actions())
            for array in (step.observation, step.action_mask, step.rewards, step.terminated):
                seen.update(array.tobytes())
            seen.update(step.final.state().tobytes())
        return seen.digest()

    with ThreadPoolExecutor(3) as callers:  # each has helpers of its own
        assert set(callers.map(steps, [2, 2, 7])) == {steps(1)}


def test_an_illegal_action_in_one_threads_rows_stops_all_the_threads():
    batch, _ = started(64, threads=4)
    before, actions = batch.state(), batch.random_actions()
    actions[[40, 63]] = 0
    with pytest.raises(IllegalAction, match="no game has moved: in game 40"):
        batch.step(actions)
    assert (batch.state() == before).all()


def test_workers_run_after_a_threaded_batch(tmp_path):
    (tmp_path / "workers.py").write_text(
        "import multiprocessing, potion_env\n"
        "def total(_):\n"
        "    return int(potion_env.GameBatch(16, seed=0, threads=2).playout().steps.sum())\n"
        "if __name__ == '__main__':\n"
        "    print(total(0))\n"
        "    for method in multiprocessing.get_all_start_methods():\n"
        "        with multiprocessing.get_context(method).Pool(1) as pool:\n"
        "            print(pool.apply_async(total, [0]).get(120))\n"
    )
    totals = python(tmp_path / "workers.py").stdout.split()
    assert len(totals) > 1
    assert len(set(totals)) == 1


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("reward", ["win", "score", "margin"])
def test_rewards_add_up(players, reward):
    batch, _ = started(64, players=players, reward=reward, autoreset=False, countdown=1)
    total = sum(step.rewards for step in run(batch, 800))
    scores, shares = batch.scores, batch.winners / batch.winners.sum(axis=1, keepdims=True)
    expected = {
        "win": (players * shares - 1) / (players - 1),
        "score": scores,
        "margin": scores - (scores.sum(axis=1, keepdims=True) - scores) / (players - 1),
    }
    assert total == pytest.approx(expected[reward], abs=1e-3)


def test_a_restarted_slot_is_fresh_and_its_last_game_survives():
    batch, _ = started()
    while True:
        actions, before = batch.random_actions(), list(batch)
        step = batch.step(actions)
        if step.terminated.any():
            break
    for game, action in zip(before, actions, strict=True):
        game.play(action)
    assert step.final_indices.tolist() == step.terminated.nonzero()[0].tolist()
    for row, game in enumerate(before):
        kept = step.final[step.final_indices.tolist().index(row)] if game.is_over else batch[row]
        assert kept.to_dict() == game.to_dict()
    row = step.final_indices[0]
    fresh = Game.from_dict(
        {key: value for key, value in batch[row].to_dict().items() if key != "resume"}
    )
    assert (fresh.phase, fresh.scores, fresh.key()) == ("draft", [0, 0], batch[row].key())
    assert (step.observation[row] == fresh.observe()).all()
    assert not run(batch, 1)[0].terminated[row]


def test_the_round_limit_only_truncates():
    steps = run(started(max_rounds=2)[0], 100)
    assert any(step.truncated.any() for step in steps)
    assert not any(
        step.terminated.any() or step.rewards.any() or step.final.winners.any() for step in steps
    )


def test_only_active_games_move():
    batch, _ = started(3)
    before = batch.keys()
    batch.step([111, -5, 111], active=[True, False, True])
    assert (batch.keys() == before).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([111, 111, 0],), "in game 2, 'a1' .action 0. is not legal"),
        (([111, 119, 111],), "in game 1, action 119 is out of range"),
        (([111, 111, -1],), "out of range"),
        ((np.array([111, 111, 2**32 + 111]),), "out of range"),
        (([111, 111],), r"shape \(3,\)"),
        (([[111]] * 3,), "shape"),
        (([111.0] * 3,), "integers"),
        (([111] * 3, [0, 1, 2]), "booleans"),
        (([111] * 3, [True]), "active must have shape"),
    ],
)
def test_one_bad_action_moves_no_game(arguments, cause):
    batch, _ = started(3)
    before = [game.to_dict() for game in batch]
    with pytest.raises(ValueError, match=cause):
        batch.step(*arguments)
    assert [game.to_dict() for game in batch] == before


def test_other_bad_calls():
    batch = GameBatch(2)
    for call, error, cause in [
        (lambda: batch.step([111, 111]), RuntimeError, "reset"),
        (lambda: batch.observe([0, 2]), ValueError, "seat"),
        (lambda: batch.observe(-1), ValueError, "seat"),
        (lambda: batch[2], IndexError, "out of range"),
        (lambda: batch.take([0.5]), ValueError, "integers"),
        (lambda: batch.put([0], batch), ValueError, "1 indices for 2 games"),
        (lambda: batch.put([0], GameBatch(1, players=3)), ValueError, "players 2 and 3"),
        (lambda: GameBatch.from_games([Game(), Game(players=3)]), ValueError, "one set of rules"),
        (lambda: GameBatch(0), ValueError, "size"),
        (lambda: GameBatch(1, reward="wins"), ValueError, "reward"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    batch.reset()
    batch.playout()
    with pytest.raises(IllegalAction, match="the game is over"):
        batch.step([82, 82])


def test_returned_arrays_are_the_users_own():
    batch, step = started()
    twin = batch.copy()
    kept = copy.deepcopy(step)
    later = run(batch, 3)[-1]
    assert (step.observation == kept.observation).all()
    assert (step.action_mask == kept.action_mask).all()
    for array in (
        later.observation,
        later.action_mask,
        later.current_player,
        batch.tracks,
        batch.scores,
    ):
        array[...] = 0
    assert (run(batch, 1)[0].observation == run(twin, 4)[-1].observation).all()


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))]
)
def test_a_copy_plays_on_identically_and_independently(duplicate):
    batch, _ = started(threads=2)
    run(batch, 50)
    twin = duplicate(batch)
    assert (run(batch, 500)[-1].observation == run(twin, 500)[-1].observation).all()


def test_take_put_and_determinize():
    games = [midgame(seed) for seed in range(3)]
    batch = GameBatch.from_games(games)
    batch.put([0, 1], batch.take([2, 0]))
    assert [game.to_dict() for game in batch] == [games[i].to_dict() for i in (2, 0, 2)]
    copies = batch.take([1] * 20)
    dealt = copies.determinize(4)
    assert (dealt.keys() == games[0].key()).all()
    assert len({tracks.tobytes() for tracks in dealt.tracks}) == 20
    assert dealt[0].to_dict() == games[0].determinize(4).to_dict()
    assert len(set(copies.playout().steps)) > 10


def test_reset_replays_a_seed_and_otherwise_deals_anew():
    batch, first = started()
    run(batch, 10)
    assert (batch.reset().observation != first.observation).any()
    assert (batch.reset(seed=0).observation == first.observation).all()


def test_what_a_copy_a_seed_and_determinize_each_renew():
    game = midgame()
    copies = GameBatch.from_games([game], autoreset=False, seed=0).take([0, 0])
    assert len(set(copies.copy().playout().steps)) == 2
    for _ in range(100):
        copies.step(copies.action_mask().argmax(axis=1))
    assert copies[0].to_dict() == copies[1].to_dict()

    def renewed(other):
        hidden = (other.state() != game.state()).any()
        generators = (each.to_dict()["resume"]["generator"] for each in (game, other))
        return hidden, len(set(generators)) == 2

    assert renewed(game.copy()) == (False, False)
    assert renewed(Game.from_dict(game.to_dict(), seed=1)) == (False, True)
    assert renewed(game.determinize(1)) == (True, True)


def test_a_batch_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"would need about .* GB of memory, and the limit"):
        GameBatch(10**12)


@pytest.mark.parametrize("variant", ["base", "mandragora", "everything"])
def test_the_arrays_say_what_each_game_says(variant):
    batch = GameBatch(12, seed=3, autoreset=False, **VARIANTS[variant])
    batch.reset()
    greedy, phases = potion_agents.load("greedy"), set()
    for step in range(2000):
        if step % 23 == 0 or batch.is_over.all():
            games = list(batch)
            phases.update(batch.phase)
            assert batch.phase.tolist() == [game.phase for game in games]
            assert batch.round.tolist() == [game.round for game in games]
            for row, game in enumerate(games):
                for seat, desk in enumerate(game.desks):
                    completed = [tile.kind for tile in desk.completed]
                    assert batch.completed[row, seat].tolist() == [*map(completed.count, KINDS)]
                    assert batch.drunk[row, seat].tolist() == [*map(desk.drunk.count, KINDS)]
                    assert batch.helps[row, seat] == desk.helps
                    assert batch.skills[row, seat] == desk.skills
                    others = np.delete(game.scores, seat).mean()
                    assert batch.margins[row, seat] == pytest.approx(desk.score - others)
                assert batch.win_shares[row].nonzero()[0].tolist() == game.winners
        if batch.is_over.all():
            break
        batch.play(batch.random_actions() if step % 3 == 0 else greedy.act_batch(batch))
    assert {"draft", "turn", "marks", "over"} <= phases
    assert batch.win_shares.sum(axis=1) == pytest.approx(1)


def test_a_turns_start_explosions_and_a_shared_win():
    start = position(["RBKBR", "Y"], countdown=0)
    lines = [[], ["help"], ["help", "b1"], ["a3"], ["a3", "keep red red blue"]]
    lines.append([*lines[-1], "draw 1", "draw 2"])
    batch = GameBatch.from_games(played(start, *line) for line in lines)
    assert batch.is_turn_start.tolist() == [True, False, False, False, False, True]
    assert batch.explosions[[0, 1, 2, 3, 5]].tolist() == [0, 0, 0, 2, 0]
    tied = played(position([], countdown=0) | {"stacks": [[]] * 5}, "end", "end")
    assert GameBatch.from_games([tied]).win_shares.tolist() == [[0.5, 0.5]]


def test_play_moves_as_step_does_and_restarts_nothing():
    stepped = GameBatch(8, seed=1, reward="margin", max_rounds=3, autoreset=False)
    stepped.reset()
    batch = GameBatch.from_games(stepped, reward="margin")
    while not stepped.is_over.all():
        actions = stepped.random_actions()
        assert (batch.play(actions) == stepped.step(actions).rewards).all()
    assert [game.to_dict() for game in batch] == [game.to_dict() for game in stepped]
    with pytest.raises(IllegalAction, match="no game has moved"):
        GameBatch.from_deals([0], seed=0).play([0])


def test_chosen_deals():
    chosen, whole = (
        GameBatch.from_deals([4, 0, 4], seed=7, players=3),
        GameBatch(5, seed=7, players=3),
    )
    assert [game.to_dict() for game in chosen] == [whole[row].to_dict() for row in (4, 0, 4)]
    (record, _) = potion_agents.compare(["greedy"] * 2, 2, seed=7, records=1, workers=1).records
    assert next(record.replay()).key() == GameBatch.from_deals([0], seed=7)[0].key()
    for deals, cause in [([-1], "a deal"), ([0.5], "integers"), ([[0]], "shape"), ([], "deals")]:
        with pytest.raises(ValueError, match=cause):
            GameBatch.from_deals(deals, seed=0)
