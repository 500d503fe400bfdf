"""Starts, reward functions and pools of kinds, in every environment."""

import json
from collections import Counter

import numpy as np
import pytest

import potion_env
from potion_env import KINDS, Game, GameBatch, PotionGymEnv, PotionVectorEnv, Rules
from support import any_legal, midgame, position, with_other_secrets

LAST_TURN = position(["RRBY"], {}, {}, countdown=0, current_player=1)


def batch_steps(**settings):
    batch = GameBatch(3, seed=0, **settings)
    batch.reset()
    while True:
        step = batch.step(batch.random_actions())
        yield step.rewards, [batch[row] for row in step.final_indices]


def aec_steps(**settings):
    env, rng = potion_env.env(**settings), np.random.default_rng(0)
    env.reset(seed=0)
    while True:
        env.step(any_legal(env.game.action_mask(), rng))
        rewards, over = list(env.rewards.values()), env.game.is_over
        if over:
            env.reset()
        yield rewards, [env.game.copy()] * over


def gym_steps(**settings):
    env, rng = PotionGymEnv(**settings), np.random.default_rng(0)
    env.reset(seed=0)
    while True:
        _, reward, terminated, truncated, _ = env.step(any_legal(env.action_masks(), rng))
        if terminated or truncated:
            env.reset(seed=int(rng.integers(2**32)))
        yield reward, [env.game] * (terminated or truncated)


def vector_steps(**settings):
    env, rng = PotionVectorEnv(3, **settings), np.random.default_rng(0)
    env.reset(seed=0)
    while True:
        _, rewards, terminated, truncated, _ = env.step(any_legal(env.action_masks(), rng))
        yield rewards, [env._games.game(row) for row in (terminated | truncated).nonzero()[0]]


def run(steps, count, **settings):
    """The rewards of so many steps, and every game that began after another ended."""
    rewards, begun = zip(
        *(step for _, step in zip(range(count), steps(**settings), strict=False)), strict=True
    )
    return np.array(rewards), [game for games in begun for game in games]


every_env = pytest.mark.parametrize("steps", [batch_steps, aec_steps, gym_steps, vector_steps])


@every_env
def test_a_function_can_give_a_built_in_reward(steps):
    settings = {"players": 3, "max_rounds": 6}
    if steps in (gym_steps, vector_steps):  # random replies and seats follow other streams
        settings |= {"opponents": "greedy", "seat": 1}
    own, begun = run(steps, 200, reward=lambda old, new: new.margins - old.margins, **settings)
    assert begun and own.any()
    assert own == pytest.approx(run(steps, 200, reward="margin", **settings)[0], abs=1e-5)


def test_a_reward_function_sees_nothing_hidden_and_changes_nothing():
    def spy(before, after):
        seen.append([before.state().tolist(), after.state().tolist(), after[0].to_dict()])
        before.playout(), after.playout()
        return np.zeros((len(before), 2))

    seen, game = [], Game(seed=4)
    for twin in (game, with_other_secrets(game)):
        batch = GameBatch.from_games([twin], reward=spy)
        batch.step([twin.legal_actions()[0]])
        twin.play(twin.legal_actions()[0])
        assert batch[0].to_dict() == twin.to_dict()
    assert seen[0] == seen[1]


@every_env
@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        (lambda before, _: np.zeros(len(before)), r"shape \(games, players\), here \(., 2\), not"),
        (lambda before, _: before.scores * np.nan, "NaN or infinite"),
        (lambda *_: None, "not None"),
        ("wins", "did you mean 'win'"),
    ],
)
def test_a_bad_reward_is_named(steps, reward, cause):
    with pytest.raises(ValueError, match=cause):
        run(steps, 1, reward=reward)


def test_no_game_moves_if_the_reward_function_fails():
    batch = GameBatch.from_deals([0, 1], seed=0, reward=lambda *_: 1 / 0)
    before = batch.state()
    with pytest.raises(ZeroDivisionError):
        batch.step(batch.random_actions())
    assert (batch.state() == before).all()


@every_env
@pytest.mark.parametrize("form", ["games", "positions", "function"])
def test_every_game_begins_from_a_start_with_new_secrets(steps, form):
    games = [midgame(1, 10), midgame(2, 10)]
    starts = {
        "games": games,
        "positions": [game.to_dict() | {"rules": {}} for game in games],
        "function": lambda rng: games[rng.integers(2)],
    }[form]
    _, begun = run(steps, 150, starts=starts, max_rounds=2)
    assert {game.key() for game in begun} == {game.key() for game in games}
    assert len({game.state().tobytes() for game in begun}) == len(begun) > 5
    again = run(steps, 150, starts=starts, max_rounds=2)[1]
    assert [game.to_dict() for game in again] == [game.to_dict() for game in begun]


def test_a_file_holds_one_start_or_a_list(tmp_path):
    games = [Game(seed=seed) for seed in range(3)]
    games[0].save(one := tmp_path / "one.json")
    (many := tmp_path / "many.json").write_text(json.dumps([game.to_dict() for game in games[1:]]))
    for starts, expected in [(one, games[:1]), (str(many), games[1:]), ([one, many], games)]:
        assert set(GameBatch(40, starts=starts, seed=0).keys()) == {g.key() for g in expected}


def test_a_restart_is_observed_as_the_start():
    start = Game.from_dict(LAST_TURN)
    batch = GameBatch(1, starts=[start], seed=0)
    step = batch.reset()
    while not len(step.final):
        step = batch.step(batch.random_actions())
    assert (step.observation[0] == start.observe()).all()
    assert (step.action_mask[0] == start.action_mask()).all()
    assert step.current_player[0] == 1


def test_the_learner_moves_first_unless_its_seat_is_fixed(tmp_path):
    Game.from_dict(LAST_TURN).save(tmp_path / "start.json")
    assert (
        PotionVectorEnv(4, starts=[tmp_path / "start.json"]).reset()[1]["seat"].tolist() == [1] * 4
    )
    lost = LAST_TURN | {"desks": [{"helps": 1}, {}]}  # so that no tie-break gives seat 0 a move
    env = PotionVectorEnv(8, starts=[lost, Game(seed=0)], seat=0, opponents="greedy")
    env.reset(seed=0)
    assert set(env._games.batch.phase) == {"draft"}
    with pytest.raises(ValueError, match="end before the learner's seat has a move"):
        PotionGymEnv(starts=[lost], seat=0, opponents="greedy").reset()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"starts": []}, "one or more"),
        ({"starts": LAST_TURN}, "must be a list"),
        ({"starts": [LAST_TURN, 5]}, r"starts\[1\] .* not 5"),
        ({"starts": [LAST_TURN], "players": 3}, "players 2 and 3"),
        ({"starts": lambda _: None}, "starts function returned .* not None"),
        ({"starts": lambda _: Game(skills="achievements")}, "skills"),
        ({"starts": lambda _: Game(kinds=KINDS[2:]), "kinds": KINDS[:7]}, "has lavamancing"),
        ({"starts": lambda _: midgame(), "max_rounds": 1}, "in round ., and max_rounds is 1"),
        ({"starts": lambda _: midgame(0, 999, max_rounds=1), "max_rounds": 1}, "over"),
    ],
)
@every_env
def test_a_bad_start_is_named(steps, settings, cause):
    with pytest.raises(ValueError, match=cause):
        run(steps, 1, **settings)


@every_env
def test_each_game_draws_six_kinds_from_a_pool(steps):
    _, begun = run(steps, 250, kinds=KINDS[1:], max_rounds=1)
    assert {len(game.kinds) for game in begun} == {6}
    assert set(Counter(kind for game in begun for kind in game.kinds)) == set(KINDS[1:])
    assert len({game.kinds for game in begun}) > 3


def test_a_pool_needs_tiles_of_all_its_kinds():
    tiles = [tile for tile in Rules().table if tile.kind != "love"]
    with pytest.raises(ValueError, match="needs 7 kinds, and there are no copies of love"):
        Rules(tiles=tiles, kinds=KINDS[:7])


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_list_of_starts_is_drawn_from_as_numpy_would(count):
    """Seeded games of earlier releases were drawn so."""
    starts = [midgame(seed, 20) for seed in range(count)]
    listed = GameBatch(300, seed=5, starts=starts)
    drawn = GameBatch(300, seed=5, starts=lambda rng: starts[rng.integers(count)])
    assert listed._structs.tobytes() == drawn._structs.tobytes()
    assert len(set(listed.keys())) == count
