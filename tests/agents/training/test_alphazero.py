"""Self-play with search."""

import csv

import numpy as np
import pytest

from potion_agents import compare, load
from potion_agents.arena.entrant import enter
from potion_agents.cli import main
from potion_agents.training import Settings, resume, train
from potion_agents.training.algorithms.alphazero import Examples, ReplayBuffer, SelfPlay
from potion_env import GameBatch, Rules, symmetries
from support import TINY_RUN, VARIANTS, midgame


def tiny(out, rules, **settings):
    settings = TINY_RUN | {"simulations": 2, "workers": 1} | settings
    return train(out, Settings("alphazero", **settings), rules, progress=False)


def test_targets_are_the_results_from_each_movers_place():
    batch = GameBatch.from_deals(range(3), seed=0, players=3, countdown=1)
    (network,) = enter({"learner": "ppo-v2"})
    play = SelfPlay(simulations=2, decisions=1000, trace=1, impatience=0, places=4)
    ended, examples = play.on_worker(network, batch.take([0]), seed=0)
    assert ended.is_over.all() and (examples.chances[:, 3] == -1).all()
    # The draft comes last in the examples, and seat 0 moves first in it.
    shares = ended.win_shares[0]
    assert examples.chances[:-4:-1, :3].tolist() == [np.roll(shares, -s).tolist() for s in range(3)]
    assert (examples.masks.sum(axis=1) > 1).all()
    assert not examples.policies[~examples.masks].any()


def test_the_buffer_keeps_the_latest_and_turns_them_by_the_symmetries():
    games = GameBatch.from_games(midgame(seed, 20) for seed in range(5))
    masks, rules = games.action_mask(), games.rules
    policies = (masks * np.arange(rules.num_actions)).astype(np.float16)
    rows = Examples(games.observe(), masks, policies, np.arange(10, dtype=np.float32).reshape(5, 2))
    buffer = ReplayBuffer(3, rules, 2)
    for part in (slice(0, 2), slice(2, 5)):
        buffer.add(Examples(*(column[part] for column in rows)))
    drawn = buffer.sample(60, np.random.default_rng(0))
    assert set(drawn.chances[:, 0]) == {4, 6, 8}
    assert len({each.tobytes() for each in drawn.observations}) > 50
    turned = {
        (rows.observations[row, each.observation].tobytes(), policies[row, each.mask].tobytes())
        for row in (2, 3, 4)
        for each in symmetries(rules)
    }
    pairs = zip(drawn.observations, drawn.policies, strict=True)
    assert {(seen.tobytes(), policy.tobytes()) for seen, policy in pairs} <= turned
    assert not drawn.policies[~drawn.masks].any()


@pytest.mark.slow
@pytest.mark.parametrize(("network", "variant"), [("scorer", "everything"), ("cells", "base")])
def test_a_run_resumes_and_plays_with_search_or_without(network, variant, tmp_path):
    options = VARIANTS[variant] | {"max_rounds": 2}
    rules = [Rules(**options), Rules(**options | {"players": 5 if "players" in options else 3})]
    tiny(tmp_path, rules, network=network, steps=300, snapshot_steps=1)
    resume(tmp_path, steps=900, progress=False)
    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    assert int(rows[0]["steps"]) < 300 and int(rows[-1]["steps"]) >= 900
    batch = GameBatch.from_games(midgame(seed, 14, **options) for seed in range(12))
    best = load(tmp_path).evaluate(batch).logits.argmax(axis=1)
    assert (load(f"{tmp_path}:simulations=0").act_batch(batch) == best).all()
    assert (load(tmp_path, seed=0).act_batch(batch) != best).any()


@pytest.mark.slow
def test_a_run_from_a_trained_network_stays_patient_when_resumed(tmp_path, monkeypatch):
    seen, play = [], SelfPlay.__call__
    monkeypatch.setattr(SelfPlay, "__call__", lambda *x: seen.append(x[0].impatience) or play(*x))
    tiny(tmp_path, Rules(max_rounds=2), init="ppo-v2", steps=1)
    resume(tmp_path, steps=500, progress=False)
    assert len(seen) > 1 and not any(seen)


@pytest.mark.slow
def test_it_learns_to_beat_greedy(tmp_path):
    flags = "--steps=120000 --simulations=6 --envs=64 --batch-size=128 --workers=1 --rating-games=2"
    assert (
        main(["train", "--algo=alphazero", f"--out={tmp_path}", "--final-games=2", *flags.split()])
        == 0
    )
    agent = f"{tmp_path}/latest.safetensors:simulations=0"
    assert compare([agent, "greedy"], 200, seed=5, workers=1).win_rate().low > 0.5
