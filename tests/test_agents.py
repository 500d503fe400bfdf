"""The built-in agents, and loading."""

import copy
import hashlib
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

import potion_agents
from potion_agents import BUILT_IN, HandMadeValue, Planner, compare, load
from potion_agents.loading import PRETRAINED
from potion_agents.models.weights import Weights
from potion_env import Game, GameBatch, observation_layout
from support import DATA, VARIANTS, midgame, played, position, python, walk, with_other_secrets


def move(agent, game):
    return game.action_names[(load(agent, seed=0) if isinstance(agent, str) else agent).act(game)]


@pytest.mark.parametrize(
    ("tracks", "desk", "before", "expected"),
    [
        (["KKBKK", "RBR"], {"brewing": ["wisdom-4"]}, [], "b2"),  # most holes
        (["RBR", "RKKBKKR"], {"brewing": ["wisdom-4"]}, [], "b4"),  # then the largest haul
        (["BBBBBBKRBRRR", "Y"], {"brewing": ["wisdom-4"]}, [], "a8"),  # from visible marbles
        (
            ["B", "KYK"],
            {"brewing": ["wisdom-4"], "completed": ["wisdom-5"]},
            ["a1"],
            "drink wisdom",
        ),
        (
            ["B", "KYK"],
            {"brewing": ["wisdom-4"], "completed": ["wisdom-5"]},
            ["a1", "drink wisdom"],
            "b2",
        ),
        (["B", "KK"], {"brewing": ["wisdom-4"], "completed": ["wisdom-5"]}, ["a1"], "end"),
        (["B", "Y"], {"brewing": [{"tile": "wisdom-4", "needs": "Y"}]}, ["a1"], "end"),  # no Help
        (["Y"], {"brewing": ["wisdom-6", "wisdom-4"]}, ["a1"], "place yellow 2"),
        (["Y"], {}, ["a1", "end"], "draw 3"),
    ],
)
def test_greedys_habits(tracks, desk, before, expected):
    assert move("greedy", played(position(tracks, desk), *before)) == expected


def test_greedy_v1_never_changes():
    moves = [list(walk(Game(seed=1, **options), greedy=1)) for options in VARIANTS.values()]
    assert hashlib.sha256(str(moves).encode()).hexdigest()[:16] == "18d9c8944cc4aae2"
    assert type(load("greedy")) is type(load("greedy-v1"))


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


@pytest.mark.parametrize("name", ["planner", "mcts", "ppo", "champion"])
def test_the_stronger_agents_beat_greedy(name):
    assert compare([name, "greedy"], 20, workers=1).win_rate().low > 0.5


def test_mcts_gains_from_its_budget():
    assert compare(["mcts:iterations=120", "mcts:iterations=15"], 40, workers=1).margin().low > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("skills", ["sets", "achievements"])
def test_the_pretrained_agents_know_these_rules(players, skills):
    game = midgame(players=players, skills=skills)
    assert {load(name).act(game) for name in ("ppo", "champion")} <= set(game.legal_actions())


def test_the_planner_clears_a_blocker_before_it_picks():
    game = played(position(["KKYYRBYKK"], {"brewing": ["lavamancing-7", "sands-4"]}))
    assert move("planner", game) == "help"
    assert move("never-help", game) != "help"


def test_the_planner_makes_no_plans_for_unseen_marbles():
    """All hidden marbles are yellow, and two takes would bring one into reach."""
    desk = {"brewing": [{"tile": "wisdom-4", "needs": "Y"}, "love-7"], "completed": ["wisdom-5"]}
    game, leaves = played(position(["RBKRBKRBKYYYY"], desk)), []

    def value(batch, seat):
        leaves.extend(batch)
        return HandMadeValue()(batch, seat)

    Planner(value=value, plans=200, width=50).act(game)
    assert any(leaf.desks[0].helps and leaf.desks[0].drunk for leaf in leaves)
    assert all("".join(leaf.to_dict()["tracks"]).count("Y") == 4 for leaf in leaves)
    assert all(leaf.current_player == 1 for leaf in leaves)


def test_a_users_value_steers_the_planner():
    game = played(position(["RRBRR", "KYK"], {"brewing": ["wisdom-4", "abyssal-4"]}))
    fewest_points = Planner(value=lambda leaves, seat: -leaves.scores[:, seat])
    assert move(fewest_points, game) == "help"
    with pytest.raises(ValueError, match="one per leaf"):
        Planner(value=lambda leaves, seat: [0.0]).act(game)


@pytest.mark.extras
def test_the_styles_show():
    names = ["always-help", "never-help", "big-tiles", "planner"]
    seats = compare([f"{name}:samples=1" for name in names], 24, players=4, workers=1).to_pandas()
    always, never, big, usual = (seats[seats.entrant == f"{name}:samples=1"] for name in names)
    assert (always.helps == always.turns).all()
    assert (never.helps == 0).all()

    def points_per_tile(rows):
        return (rows.score + 2 * rows.helps - 4 * rows.skills).sum() / rows.filter(
            like="completed"
        ).sum(axis=None)

    assert points_per_tile(big) > points_per_tile(usual)


@pytest.mark.parametrize("name", ["random", "planner", "ppo", "champion"])
def test_a_copied_agent_plays_the_same(name):
    agent, game = load(name, seed=1), midgame()
    agent.act(game)
    twins = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))
    assert len({each.act(game) for each in (agent, *twins)}) == 1
    with pytest.raises(ValueError, match="over"):
        agent.act(midgame(moves=10_000))


def test_shipped_agents_are_small_and_need_no_torch():
    assert sum(path.stat().st_size for path in PRETRAINED.iterdir()) < 3e6
    code = (
        "import sys, potion_env; assert 'potion_agents' not in sys.modules\n"
        "import potion_agents as a\n"
        "for name in a.BUILT_IN: a.load(name).act(potion_env.Game())\n"
        "print('torch' in sys.modules)"
    )
    assert python("-c", code).stdout.strip() == "False"


def test_an_agent_says_when_it_was_trained_for_something_else():
    for name in ("ppo", "champion"):
        with pytest.raises(ValueError, match="trained for the base game, not for mandragora"):
            load(name).act(Game(mandragora=True))
        with pytest.warns(UserWarning, match="not trained for this tile table"):
            load(name).act(Game(tiles=DATA / "tiles-v1.csv"))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("gredy", "did you mean 'greedy'.*random, greedy, planner"),
        ("planner:sample=3", "did you mean 'samples'"),
        ("planner:samples=0", "samples must be"),
        ("planner:8", "name=value"),
        ("planner:samples=2,samples=4", "samples is given twice"),
        ("planner:samples=2,wide", "write settings as name=value"),
        ("greedy:depth=2", "takes none"),
        ("missing.safetensors", "no file"),
        ("model.zip", "--allow-pickle"),
        ("no_such_module:Bot", "no module"),
        ("json:Bot", "no attribute"),
        ("math:pi", "act"),
    ],
)
def test_a_bad_name_is_explained(spec, cause):
    with pytest.raises((ValueError, FileNotFoundError), match=cause):
        load(spec)


def test_damaged_weights_are_refused(tmp_path):
    path, good = tmp_path / "agent.safetensors", (PRETRAINED / "ppo-v1.safetensors").read_bytes()
    weights = Weights.load(PRETRAINED / "ppo-v1.safetensors")

    def saved(model="policy", **tensors):
        Weights(model, weights.tensors | tensors, weights.trained_on).save(path)
        return path.read_bytes()

    for data, cause in [
        (good[:-100], "damaged"),
        (b"", "damaged"),
        (good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
        (safetensors.numpy.save({"x": np.zeros(2)}), "not written by potion-env"),
        (
            safetensors.numpy.save({"x": np.zeros(2)}, {"potion-env": json.dumps({"format": 2})}),
            "upgrade",
        ),
        (saved("value"), "does not fit the value network"),
        (saved(**{"score.weight": np.zeros((1, 3), np.float32)}), "score.weight should be"),
        (saved(**{"score.bias": np.full(1, np.nan, np.float32)}), "not finite"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=cause):
            load(path)


@pytest.mark.filterwarnings("ignore:this value holds only")
@pytest.mark.parametrize("name", ["ppo-v1", "champion-v1"])
def test_released_weights_give_the_same_outputs(name):
    """The features are part of the weights format: this fails if one of them changes."""
    batch = GameBatch.from_games(midgame(seed, 20 * seed, players=3) for seed in range(8))
    agent = potion_agents.load(PRETRAINED / f"{name}.safetensors")
    masks = batch.action_mask()
    outputs = (
        agent.logits(batch.observe(), masks)[masks] if name == "ppo-v1" else agent.value(batch, 0)
    )
    assert outputs == pytest.approx(
        json.loads((DATA / "weights-v1-outputs.json").read_text())[name], abs=2e-3
    )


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


@pytest.mark.parametrize(
    ("written", "settings"),
    [
        ("explore=False,best=None,on=true", {"explore": False, "best": None, "on": True}),
        ("layers=(64, 32), rate=1e-3,n=007", {"layers": (64, 32), "rate": 0.001, "n": 7}),
        ("by={'a': [1, 2]},text='1,2',", {"by": {"a": [1, 2]}, "text": "1,2"}),
        (r"file=C:\nets\a.pt,mode=none", {"file": r"C:\nets\a.pt", "mode": "none"}),
    ],
)
def test_settings_are_read_as_pythons_literals(written, settings, project):
    (project / "mine.py").write_text(
        "class Bot:\n"
        "    def __init__(self, seed=None, **given): self.seed, self.given = seed, given\n"
        "    def act(self, game): return 0\n"
        "made = Bot()\n"
    )
    agent = load(f"mine:Bot:{written}", seed=3)
    assert (agent.seed, repr(agent.given)) == (3, repr(settings))
    with pytest.raises(ValueError, match="already made"):
        load(f"mine:made:{written}")


def test_a_folder_whose_name_looks_like_an_import_or_a_setting(project):
    for name in ("12:30", "run:lr=3"):
        (project / name).mkdir()
        shutil.copy(PRETRAINED / "ppo-v1.safetensors", project / name / "agent.safetensors")
        assert hasattr(load(name), "logits") and hasattr(load(f"{name}:temperature=1"), "logits")


@pytest.mark.filterwarnings("error")
def test_the_champions_value_warns_where_it_was_not_trained():
    champion, game = load("champion:samples=1"), Game(seed=0)

    def estimate():
        return champion.value.estimate(GameBatch.from_games([game]))

    for moves in ([], ["draft 1", "draft 2", "draft 3", "draft 4", "a1"]):
        for name in moves:
            if name == "a1":
                assert estimate()[0].sum() == pytest.approx(1)
            game.play(name)
        with pytest.warns(UserWarning, match="only at the start of a turn"):
            estimate()
        assert champion.act(game) in game.legal_actions()


def test_the_policy_refuses_what_no_game_gives():
    agent, game, layout = load("ppo"), midgame(), observation_layout()
    seen, masks = game.observe()[None], game.action_mask()[None]
    assert (agent.logits(seen.astype(np.float32), masks) == agent.logits(seen, masks)).all()
    for field, value in [
        ("fits", 0.5),
        ("fits", np.nan),
        ("players", 6),
        ("phase", 1),
        ("effect", 1),
    ]:
        changed = seen.astype(np.float32)
        changed[:, layout[field].slice] = value
        with pytest.raises(ValueError, match="not one that a game gives"):
            agent.logits(changed, masks)
