"""`gumbel_search`, on positions that are small enough to enumerate, and with any evaluator."""

import numpy as np
import pytest

from potion_agents import Evaluation, compare, gumbel_search, load
from potion_env import Game, GameBatch
from support import VARIANTS, midgame, played, position, with_other_secrets


def knows_nothing(batch):
    return Evaluation(np.full((len(batch), batch.rules.players), 1 / batch.rules.players))


def by_scores(batch):
    assert not batch.is_over.any()
    odds = np.exp(batch.scores / 5)
    return Evaluation(odds / odds.sum(axis=1, keepdims=True))


def search(game, evaluate=knows_nothing, copies=1, seed=0, **settings):
    return gumbel_search(GameBatch.from_games([game] * copies), evaluate, seed=seed, **settings)


def after(game, action):
    child = game.copy()
    child.play(action)
    return child


def enumerated(game):
    """Each seat's share of the win, if everyone plays their best."""
    if game.is_over:
        return GameBatch.from_games([game]).win_shares[0]
    shares = [enumerated(after(game, action)) for action in game.legal_actions()]
    return max(shares, key=lambda each: each[game.current_player])


def last_round(tracks, desks, mover):
    rules = {"players": len(desks)}
    return played(position(tracks, *desks, rules=rules, stacks=[[]] * 5, current_player=mover))


def puzzle(tracks, needs, helps, mover):
    """A last round in which each player has one tile."""
    tiles = ["sands-4", "love-4", "sands-6"][-len(needs) :]
    desks = [
        {"brewing": [{"tile": tile, "needs": holes}, None], "helps": count}
        for tile, holes, count in zip(tiles, needs, helps, strict=True)
    ]
    return last_round(tracks.split(), desks, mover)


@pytest.mark.parametrize(
    ("tracks", "needs", "helps", "mover"),
    [
        ("KYKK B", ["YY", "KKK"], [1, 3], 1),  # explode
        ("KYBKK B", ["YY", "KKK"], [0, 1], 1),  # clear a blocker first
        ("BKYK B", ["YY", "KK"], [0, 1], 0),  # spoil the next player's pick
        ("BKYK B", ["YY", "YY", "KK"], [1, 0, 1], 1),
    ],
)
def test_it_finds_the_moves_that_enumeration_shows_to_win(tracks, needs, helps, mover):
    game = puzzle(tracks, needs, helps, mover)
    shares = {action: enumerated(after(game, action))[mover] for action in game.legal_actions()}
    winning = [action for action, share in shares.items() if share == 1]
    assert 0 < len(winning) < len(shares)
    found = search(game, copies=3, simulations=1000)
    assert set(found.actions) <= set(winning)
    assert (found.policy[:, winning].sum(axis=1) > 0.95).all()
    assert (found.values[:, mover] > 0.75).all()


@pytest.mark.parametrize("hidden", ["YKKKKKK", "KKKKKKY"])
def test_a_gamble_on_hidden_marbles_is_worth_its_odds(hidden):
    """The pick a2 brings two of the seven into reach, and only the yellow wins."""
    leader = {"completed": ["sands-4"], "helps": 1}
    chaser = {"brewing": [{"tile": "love-4", "needs": "Y"}, None]}
    game = last_round(["RBRKBRKBR" + hidden], [leader, chaser], mover=1)
    found = search(game, copies=8, simulations=1000, noise=0)
    assert {game.action_names[action] for action in found.actions} == {"a2"}
    assert found.values[:, 1].mean() == pytest.approx(2 / 7, abs=0.06)


def test_evaluate_is_shown_nothing_hidden():
    game, runs = midgame(2, 7), []
    for each in (game, with_other_secrets(game)):
        shown = []

        def evaluate(batch, shown=shown):
            shown.append(batch.state().tolist())
            return by_scores(batch)

        runs.append((search(each, evaluate, copies=2).policy.tolist(), shown))
    assert runs[0] == runs[1]
    assert [len(wave) for wave in runs[0][1]] == [2] * 33


@pytest.mark.parametrize("options", [*VARIANTS.values(), {"auto_place": False}], ids=str)
def test_results_are_sound_in_every_variant(options):
    batch = GameBatch.from_games(midgame(n, 4 * n * n, max_rounds=9, **options) for n in range(14))
    before, playing, masks = batch.state(), ~batch.is_over, batch.action_mask()
    found = gumbel_search(batch, by_scores, 24, seed=1)
    assert 0 < playing.sum() < len(batch) and (batch.state() == before).all()
    assert masks[playing, found.actions[playing]].all() and (found.actions[~playing] == -1).all()
    assert found.policy.sum(axis=1) == pytest.approx(playing.astype(float), abs=1e-5)
    assert not found.policy[~masks].any()
    assert found.values.sum(axis=1) == pytest.approx(1)
    policies = [gumbel_search(batch, by_scores, 24, seed=seed).policy for seed in (1, 2)]
    assert [(policy == found.policy).all() for policy in policies] == [True, False]


def test_without_simulations_it_samples_the_policy_or_plays_its_best():
    game = Game(seed=0)
    legal, chances = game.legal_actions(), [0.6, 0.2, 0.15, 0.05]

    def evaluate(batch):
        logits = np.zeros((len(batch), batch.rules.num_actions))
        logits[:, legal] = np.log(chances)
        return Evaluation(knows_nothing(batch).values, logits)

    found = search(game, evaluate, copies=4000, simulations=0)
    assert np.bincount(found.actions)[legal] / 4000 == pytest.approx(chances, abs=0.03)
    assert found.policy[0, legal] == pytest.approx(chances)
    assert set(search(game, evaluate, copies=50, simulations=0, noise=0).actions) == {legal[0]}


def test_a_large_batch_is_searched_in_parts(monkeypatch):
    monkeypatch.setattr("potion_agents.search.gumbel._NODES", 20)
    sizes = []
    search(midgame(), lambda batch: sizes.append(len(batch)) or by_scores(batch), 9, simulations=4)
    assert sizes == [4] * 10 + [1] * 5


def with_logits(logits):
    return lambda batch: Evaluation(knows_nothing(batch).values, logits)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"evaluate": lambda batch: Evaluation(np.zeros(1))}, r"shape \(1, 2\)"),
        ({"evaluate": lambda batch: Evaluation(np.full((1, 2), np.nan))}, "NaN"),
        ({"evaluate": lambda batch: batch.scores}, "must return an Evaluation"),
        ({"evaluate": with_logits(np.zeros((1, 40)))}, r"logits of shape \(1, 119\)"),
        ({"evaluate": with_logits(np.full((1, 119), np.nan))}, "NaN"),
        ({"evaluate": with_logits(np.full((1, 119), -np.inf))}, "every legal action"),
        ({"evaluate": "ppo"}, "must be a function"),
        ({"simulations": 10**6}, "simulations must be"),
        ({"noise": -1}, "noise must be"),
    ],
)
def test_bad_input_is_named(settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        search(midgame(), **settings)


def test_the_agent_without_simulations_is_its_network():
    batch = GameBatch.from_games(midgame(seed, 7 * seed) for seed in range(20))
    alone = load("ppo-v2").act_batch(batch)
    assert (load("gumbel:simulations=0").act_batch(batch) == alone).all()
    assert (load("gumbel", seed=0).act_batch(batch) != alone).any()


@pytest.mark.slow
def test_the_search_improves_on_a_weak_evaluator():
    class Scores:
        evaluate = staticmethod(by_scores)

    agents = [load("gumbel", evaluator=Scores(), simulations=n) for n in (100, 4)]
    assert compare(agents, 128, max_rounds=10, workers=1).margin().low > 0


def test_the_noise_is_fresh_unless_a_seed_is_given():
    batch = GameBatch.from_games([played(position(["RBKYRBKY"] * 5))])
    assert len({gumbel_search(batch, knows_nothing, 0).actions[0] for _ in range(60)}) > 15


@pytest.mark.parametrize("values", [(0.9, -0.9), (30, 20)])
def test_values_that_are_no_chances_are_refused(values):
    with pytest.raises(ValueError, match="chances of winning, from 0 to 1"):
        search(midgame(), lambda batch: Evaluation(np.tile(values, (len(batch), 1))))
