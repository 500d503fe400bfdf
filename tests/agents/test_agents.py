"""What holds for all the built-in agents."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import potion_agents
from potion_agents import BUILT_IN, compare, load
from potion_agents.loading import PRETRAINED
from potion_env import BatchedAgent, Game
from support import VARIANTS, games_of, midgame, python, walk, with_other_secrets


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("random-v1", [1, 48, 55, 4]),
        ("planner-v1", [93, 40, 50, 95]),
        ("mcts-v1", [60, 31, 41, 52]),
        ("always-help-v1", [93, 40, 42, 81]),
        ("never-help-v1", [64, 42, 17, 73]),
        ("skill-rush-v1", [80, 29, 50, 82]),
        ("big-tiles-v1", [66, 31, 52, 69]),
        ("deny-v1", [61, 29, 62, 69]),
    ],
)
@pytest.mark.extras
def test_a_seeded_match_of_a_versioned_agent_never_changes(name, scores):
    results = potion_agents.compare([name, "greedy-v1"], 2, seed=1, max_rounds=8, workers=1)
    assert results.to_pandas()["score"].tolist() == scores


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_seeded_move_depends_on_what_is_hidden(name):
    game = Game(seed=2, players=3)
    for step, _ in zip(range(120), walk(game, greedy=0.7), strict=False):
        if step % 3 == 0:
            before = game.to_dict()
            assert load(name, seed=step).act(game) == load(name, seed=step).act(
                with_other_secrets(game)
            )
            assert game.to_dict() == before


@pytest.mark.parametrize("name", ["greedy", "planner:samples=2,width=2", "mcts:iterations=60"])
@pytest.mark.parametrize("options", [*VARIANTS.values(), {"auto_place": False}], ids=str)
def test_agents_play_every_variant_and_beat_random(name, options):
    assert compare([name, "random"], 4, workers=1, **options).win_rate().value == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["planner", "mcts", "ppo", "champion"])
def test_the_stronger_agents_beat_greedy(name):
    assert compare([name, "greedy"], 20, workers=1).win_rate().low > 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("skills", ["sets", "achievements"])
def test_the_pretrained_agents_know_these_rules(players, skills):
    game = midgame(players=players, skills=skills)
    assert {load(name).act(game) for name in ("ppo", "champion")} <= set(game.legal_actions())


@pytest.mark.parametrize("name", ["random", "planner", "ppo", "champion"])
def test_a_copied_agent_plays_the_same(name):
    agent, game = load(name, seed=1), midgame()
    agent.act(game)
    twins = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))
    assert len({each.act(game) for each in (agent, *twins)}) == 1
    with pytest.raises(ValueError, match="over"):
        agent.act(midgame(moves=10_000))


def test_shipped_agents_are_small_and_need_no_torch():
    assert sum(path.stat().st_size for path in PRETRAINED.iterdir()) < 10e6
    code = (
        "import sys, potion_env; assert 'potion_agents' not in sys.modules\n"
        "import potion_agents as a\n"
        "for name in a.BUILT_IN: a.load(name).act(potion_env.Game())\n"
        "print('torch' in sys.modules)"
    )
    assert python("-c", code).stdout.strip() == "False"


@pytest.mark.parametrize(
    "name", ["planner:samples=2", "champion:samples=2,width=4", "ppo", "greedy"]
)
def test_threads_can_share_an_agent(name):
    def play(agent, seed):
        game = Game(seed=seed, max_rounds=4)
        for _ in range(500):
            if not game.is_over:
                game.play(agent.act(game))
        return game.to_dict()

    shared = load(name, seed=0)
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(play, [shared] * 8, range(8)))
    assert together == [play(load(name, seed=0), seed) for seed in range(8)]


class OwnInit(BatchedAgent):
    def __init__(self):
        self.asked = 0

    def act_batch(self, batch, active=None):
        self.asked += self.to_play(batch, active).sum()
        masks = batch.action_mask()
        return np.where(masks, self.rng.random(masks.shape), -1).argmax(axis=1)


def test_a_users_batched_agent():
    agent, game = OwnInit(), Game()
    assert agent.act(game) in game.legal_actions() and agent.asked == 1
    matches = [compare([OwnInit, "greedy"], 4, max_rounds=3, workers=1) for _ in range(2)]
    assert games_of(matches[0]) == games_of(matches[1])
    with pytest.raises(NotImplementedError, match="must define act_batch"):
        BatchedAgent().act(game)
