"""Version 2 of the scorer's features, and the chances of winning that `ppo-v2` gives."""

import json

import numpy as np
import pytest

from potion_agents import load
from potion_agents.models.scorer import FeaturesV2, features_v2
from potion_agents.models.scorer_features_v2 import ACTION, BEST_CELLS, OUTLOOK
from potion_env import Game, GameBatch, Rules
from support import DATA, VARIANTS, midgame, played, position, with_other_secrets


def features_of(batch):
    return features_v2(batch.observe(), batch.action_mask())


def row(game, move):
    found = features_of(GameBatch.from_games([game]))
    return found.rows[found.row_of_action[0, game.action_names.index(move)]]


def test_an_action_is_described_with_the_pick_that_it_sets_up():
    # The tile needs two reds and two yellows. With two blues in the way, it takes Little Help.
    game = played(position(["YRBRYK"], {"brewing": ["wisdom-4"]}))
    assert row(game, "a3")[OUTLOOK.completes] == 1
    game = played(position(["YRBBRYK"], {"brewing": ["wisdom-4"]}))
    assert not any(row(game, f"a{n}")[OUTLOOK.completes] for n in range(1, 8))
    assert row(game, "help")[[OUTLOOK.completes, OUTLOOK.points]].tolist() == [1, 5 / 8]
    game.play("help")
    assert [row(game, move)[OUTLOOK.completes] for move in ("a3", "a7")] == [1, 0]


def test_a_pick_is_described_with_what_it_leaves_the_next_player():
    game = played(position(["YRBRYK", "K"], {"brewing": ["love-7"]}, {"brewing": ["wisdom-4"]}))
    assert [row(game, move)[ACTION.their_tiles] for move in ("a3", "b1")] == [0, 1]


@pytest.mark.parametrize("options", [*VARIANTS.values(), {"auto_place": False}], ids=str)
def test_every_legal_action_has_a_row_that_depends_on_its_own_game_alone(options):
    batch, greedy = GameBatch(48, Rules(**options), seed=0), load("greedy")
    batch.reset()
    for step in range(240):
        batch.step(greedy.act_batch(batch) if step % 2 else batch.random_actions())
        if step % 8:
            continue
        found, order = features_of(batch), np.arange(48)[::-1]
        assert ((found.row_of_action >= 0) == batch.action_mask()).all()
        assert (found.row_of_action.max(axis=1) + 1 == found.counts).all()
        assert found.row_of_action[:, :40].max() <= BEST_CELLS
        assert max(np.abs(found.rows).max(), np.abs(found.summaries).max()) < 20
        alone = FeaturesV2.join([features_of(batch.take(rows)) for rows in np.split(order, 6)])
        for name in ("summaries", "rows", "counts", "row_of_action"):
            assert (getattr(alone, name) == getattr(found.take(order), name)).all()


def test_any_mask_is_safe():
    batch = GameBatch.from_games(midgame(seed, 9 * seed) for seed in range(20))
    assert np.isfinite(load("ppo-v2").logits(batch.observe(), np.ones((20, 119), bool))).all()


@pytest.mark.parametrize("agent", ["ppo-v2", "ppo-v3"])
def test_released_weights_give_the_same_outputs(agent):
    """The features are part of the weights format: this fails if one of them changes."""
    batch = GameBatch.from_games(midgame(seed, 7 * seed, players=3) for seed in range(24))
    out, pinned = load(agent).evaluate(batch), json.loads((DATA / f"{agent}.json").read_text())
    assert out.logits[batch.action_mask()] == pytest.approx(pinned["logits"], abs=2e-3)
    assert out.values.ravel() == pytest.approx(pinned["values"], abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_chances_foretell_the_winner_at_every_decision(players):
    agent, batch = load("ppo-v2"), GameBatch.from_deals(range(60), seed=1, players=players)
    chances, live, movers = [], [], []
    while not batch.is_over.all():
        out = agent.evaluate(batch)
        assert (np.isfinite(out.logits) == batch.action_mask()).all()
        assert out.values.sum(axis=1) == pytest.approx(1)
        chances.append(out.values), live.append(~batch.is_over), movers.append(batch.current_player)
        batch.play(out.logits.argmax(axis=1))
    errors = (np.array(chances) - batch.win_shares)[np.array(live)]
    assert (errors**2).sum(axis=1).mean() < 0.85 * (1 - 1 / players)  # that of equal chances
    assert abs(errors[np.arange(len(errors)), np.array(movers)[np.array(live)]].mean()) < 0.05
    assert (agent.evaluate(batch).values == batch.win_shares).all()


def test_the_chances_depend_on_nothing_hidden():
    games = [game := midgame(), with_other_secrets(game)]
    first, second = load("ppo-v2").evaluate(GameBatch.from_games(games)).values
    assert first == pytest.approx(second, abs=1e-6)
    with pytest.raises(TypeError, match="takes a GameBatch"):
        load("ppo-v2").evaluate(game)
    with pytest.raises(ValueError, match="ppo-v1 has not learned chances"):
        load("ppo-v1").evaluate(GameBatch.from_games([Game()]))
