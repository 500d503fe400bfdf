"""Training with a user's own network, reward and starts, and from earlier weights."""

import dataclasses
import functools
import io
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from potion_agents import compare, dataset, load
from potion_agents.cli import main
from potion_agents.loading import load_weights
from potion_agents.models.weights import Weights
from potion_agents.training import Settings, resume, train
from potion_env import GameBatch, Record, Rules, random_tiles
from support import (
    ROOT,
    TINY_RUN,
    VARIANTS,
    global_generators,
    logged,
    midgame,
    potion,
    python,
    tiny_run,
)

MINE = """
import numpy as np, torch
from torch import nn
from potion_env import Game, observation_layout

class Net(nn.Module):
    def __init__(self, rules, width=8, fault=None):
        super().__init__()
        self.fault, self.actions = fault, rules.num_actions
        self.layers = nn.Sequential(
            nn.Linear(observation_layout(rules).size, width), nn.BatchNorm1d(width),
            nn.Dropout(0.3), nn.ReLU(), nn.Linear(width, rules.num_actions + rules.players),
        )
        self.shift = torch.randn(width) if fault == "unsaved" else 0
        if fault == "sparse":
            self.seats = nn.Embedding(2, 1, sparse=True)
        nn.utils.parametrizations.spectral_norm(self.layers[0])  # which cannot be pickled

    def forward(self, observation, mask):
        assert observation.dtype == torch.float32 and mask.dtype == torch.bool
        assert mask.any(1).all()
        if self.fault == "noting":
            with open("sizes", "a") as file:
                print(len(mask), file=file)
        out = self.layers[1:](self.layers[0](observation) + self.shift)
        if self.fault == "sparse":
            out = out + self.seats(mask[:, 0].long())
        logits, values = out[:, :self.actions], out[:, self.actions:]
        return {
            **dict.fromkeys([None, "unsaved", "sparse", "noting"], (logits, values)),
            "alone": logits,
            "soft": (logits.softmax(-1), values),
            "masked": (logits.masked_fill(~mask, -1e9).softmax(-1), values),
            "third": (logits, values, values[:, 0]),
            "narrow": (logits[:, 1:], values),
            "flat": (logits, values[:, 0]),
            "squeezed": (logits.squeeze(), values),
            "spoilt": (logits * np.nan, values),
            "steep": (logits, (values * 0).sqrt()),
        }[self.fault]

class Mixing(nn.Module):
    def __init__(self, rules, how):
        super().__init__()
        self.how, self.memory, self.mean = how, None, 0
        self.first, self.last = nn.Linear(952, 8), nn.Linear(8, 119)
        self.attention = nn.TransformerEncoderLayer(4, 1, 8, batch_first=how == "right")
        self.lstm, self.gru = nn.LSTM(8, 8), nn.GRUCell(8, 8)
        self.values = nn.Parameter(torch.zeros(2))
        nn.init.zeros_(self.last.weight)  # which hides the fault at first
        if how in ("bfloat16", "float16"):
            self.to(getattr(torch, how))

    def forward(self, observation, mask):
        hidden = self.first(observation)
        if self.how in ("attention", "right"):
            hidden = self.attention(hidden.view(-1, 2, 4)).flatten(1)
        elif self.how == "lstm":
            hidden = self.lstm(hidden)[0]
        elif self.how == "gru":
            fits = self.memory is not None and len(self.memory) == len(hidden)
            self.memory = (hidden := self.gru(hidden, self.memory if fits else None)).detach()
        elif self.how == "place":
            hidden = hidden + torch.arange(len(hidden))[:, None].sin()
        elif self.how == "mean":
            self.mean = hidden.mean(0).detach() if self.training else self.mean
            hidden = hidden - self.mean
        return self.last(hidden), self.values.expand(len(mask), 2)

def nothing(before, after):
    return np.zeros_like(after.scores)

def constant(before, after, each=1):
    return np.full(after.scores.shape, each)

def pairs(before, after):
    return after.scores[:, :2]

def flat(before, after):
    return np.zeros(len(after))

def fresh(rng):
    with open("calls", "a") as file:
        file.write(".")
    return Game(seed=int(rng.integers(99)), kinds="beginner")

LISTED = [Game(seed=1)]
THREE = [Game(players=3)]
"""
SHORT = Rules(max_rounds=2)
FLAGS = [f"--{name.replace('_', '-')}={x}" for name, x in TINY_RUN.items()] + ["--max-rounds=2"]


@pytest.fixture(autouse=True)
def mine(project):
    (project / "mine.py").write_text(MINE)


def tiny(out="run", rules=SHORT, allow_import=False, **settings):
    settings = Settings(**tiny_run(**settings) | {"steps": 1} | settings)
    return train(out, settings, rules, allow_import=allow_import, progress=False)


def some_games(rules=SHORT):
    batch = GameBatch(40, rules, seed=0)
    batch.reset()
    for stop in range(40):
        batch.step(batch.random_actions(), np.arange(40) > stop)
    return batch


@pytest.mark.slow
def test_a_network_trains_in_the_league_resumes_and_plays(capsys):
    flags = ["--network=mine:Net:width=6", "--opponent=league", "--snapshot-steps=256", *FLAGS]
    assert main(["train", "--out=run", "--steps=512", *flags]) == 0
    assert Weights.load("run/agent.safetensors", True).network == "mine:Net:width=6"
    Path("mine.py").write_text("open('ran', 'w')")
    for command in ("train --resume run", "arena run greedy", "play run --terminal"):
        assert main(command.split()) == 1
        assert "--allow-import" in capsys.readouterr().err
        assert not Path("ran").exists()
    Path("mine.py").write_text(MINE)
    assert main(["train", "--resume=run", "--steps=768", "--allow-import"]) == 0
    resume("run", steps=1024, network="mine:Net", progress=False)
    assert logged("steps") == sorted(set(logged("steps"))) and logged("steps")[-1] >= 1024
    with pytest.raises(ValueError, match="keeps its network"):
        resume("run", network="mine:Net:width=7")

    before = global_generators()
    agent, batch = load("run", allow_import=True), some_games()
    assert global_generators() == before
    # With dropout or batch norm still learning, a game's move would depend on luck or its batch.
    assert agent.act_batch(batch).tolist() == [agent.act(game) for game in batch]
    with pytest.raises(ValueError, match="has not learned chances"):
        agent.evaluate(batch)
    assert (
        pickle.loads(pickle.dumps(agent)).act_batch(batch).tolist()
        == agent.act_batch(batch).tolist()
    )
    with pytest.raises(ValueError, match="made for 2 players, does not fit"):
        tiny("more", Rules(3), init="run", allow_import=True)
    assert dataset(["run"], "out.parquet", 2, rules=SHORT, workers=1, allow_import=True) > 10


def test_attention_within_a_game_and_an_expanded_parameter_train_and_play():
    agent = load(tiny(network="mine:Mixing:how=right"), allow_import=True)
    assert agent.act_batch(batch := some_games()).tolist() == [agent.act(game) for game in batch]


def test_a_network_that_comes_to_differ_from_its_saved_form_is_stopped():
    def shifting(run):
        run.network.shift = 1
        run.log(1)

    with pytest.raises(ValueError, match="built again from its state_dict"):
        train("run", Settings(shifting, steps=1, network="mine:Net"), SHORT, progress=False)


def test_a_person_plays_a_network(monkeypatch):
    tiny(network="mine:Net")
    monkeypatch.setattr(sys, "stdin", io.StringIO("draft 1\nsave\n"))
    command = "play human run --terminal --allow-import --seed 0 --out games"
    assert main(command.split()) == 0
    (saved,) = Path("games").iterdir()
    assert [move.seat for move in Record.load(saved).moves] == [0, 1, 1]


def test_frozen_copies_move_in_batches():
    tiny(network="mine:Net:fault=noting")
    Path("sizes").unlink()
    tiny("next", opponent="run", allow_import=True, envs=64, rollout=32, rating_games=64)
    sizes = np.loadtxt("sizes")
    assert np.average(sizes, weights=sizes) > 16  # the batch that a move is made in


@pytest.mark.slow
def test_a_colleague_needs_the_weights_and_the_module(project):
    weights = tiny(network="mine:Net")
    (other := project / "colleague").mkdir()
    (other / "theirs.safetensors").write_bytes(weights.read_bytes())
    command = "arena theirs.safetensors greedy --games 4 --max-rounds 2 --workers 2 --allow-import"
    assert "'mine' is no module" in potion(*command.split(), cwd=other, check=False).stderr
    (other / "mine.py").write_text(MINE.replace("width=8", "width=9"))  # the file states its own
    assert "4 games" in potion(*command.split(), cwd=other).stdout


@pytest.mark.parametrize(
    ("network", "cause"),
    [("mine:nothing", "subclass of torch.nn.Module"), ("mine:Net:width=9", "does not fit")],
)
def test_a_file_builds_only_a_module_that_fits(network, cause):
    weights = Weights.load(tiny(network="mine:Net"), allow_import=True)
    dataclasses.replace(weights, network=network).save("changed.safetensors")
    with pytest.raises(ValueError, match=cause):
        load("changed.safetensors", allow_import=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "variant"),
    [("cells", "everything"), ("mlp:width=8", "mandragora"), ("scorer-v1", "base")],
)
def test_a_built_in_network_needs_no_flag(network, variant):
    rules = Rules(**VARIANTS[variant], max_rounds=1)
    tiny(rules=rules, network=network, opponent="self")
    resume("run", steps=257, progress=False)
    assert compare(["run", "random"], 1, rules=rules, workers=1).games == rules.players


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--network cels", "did you mean 'cells'"),
        ("--network yours:Net", "'yours' is no module"),
        ("--network mine:Nett", "no attribute 'Nett'"),
        ("--network mine:Net:depth=2", "'depth'"),
        ("--network mine:Net:width=wide", "building the network mine:Net failed"),
        ("--network mine:Net:fault=alone", "two float tensors"),
        ("--network mine:Net:fault=narrow", "logits of shape (N, actions)"),
        ("--network mine:Net:fault=flat", "values of shape (N, players)"),
        ("--network mine:Net:fault=squeezed", "here (1, 119), not (119,)"),
        ("--network mine:Net:fault=spoilt", "logits that are NaN"),
        ("--network mine:Net:fault=steep", "gradient that is NaN"),
        ("--network mine:Net:fault=unsaved", "built again from its state_dict"),
        ("--network mine:Net:fault=sparse", "gradient that is sparse"),
        ("--network mine:Net:fault=soft", "with no softmax"),
        ("--network mine:Net:fault=masked", "with no softmax"),
        ("--network mine:Net:fault=third", "margins of shape (N, players)"),
        ("--network mine:Mixing:how=attention", "when other games are beside it"),
        ("--network mine:Mixing:how=lstm", "when other games are beside it"),
        ("--network mine:Mixing:how=place", "when other games are beside it"),
        ("--network mine:Mixing:how=gru", "or came before"),
        ("--network mine:Mixing:how=mean", "built again from its state_dict"),
        ("--network mine:Mixing:how=bfloat16", "keep them as float32"),
        ("--network mine:Mixing:how=float16", "keep them as float32"),
        ("--reward mine:pairs --players 2 3", "here (4, 3), not shape (4, 2)"),
        ("--network mine:Net:fault=other", "KeyError"),
        ("--reward mine:flat", "shape (games, players)"),
        ("--reward mine:constant:all=2", "cannot take these settings"),
        ("--reward wins", "did you mean 'win'"),
        ("--starts mine:THREE", "players 3 and 2"),
        ("--starts none.json", "starts: there is no file none.json"),
        ("--init greedy", "has no weights"),
        ("--init champion", "trains a policy, not value-hybrid"),
        ("--init ppo-v1 --mandragora", "trained for the base game"),
        ("--init ppo-v1 --network mlp", "holds the network scorer-v1, not mlp"),
        ("--algo value --reward win", "--algo value has no use for"),
    ],
)
def test_a_bad_start_is_explained_and_leaves_no_folder(flags, cause, capsys):
    assert main(["train", "--out=run", "--workers=1", *FLAGS, *flags.split()]) == 1
    assert cause in capsys.readouterr().err
    assert not Path("run").exists()


def test_a_named_task_survives_a_resume():
    tiny(reward="mine:constant:each=0", starts="mine:fresh", rollout=32)
    with pytest.raises(ValueError, match=r"the reward 'mine:constant'.*--allow-import"):
        resume("run", steps=513, progress=False)
    Path("calls").unlink()
    resume("run", steps=513, allow_import=True, progress=False)
    assert logged("return") == [0, 0]
    assert len(Path("calls").read_text()) > 16


def test_a_partial_function_is_known_by_its_settings():
    def constant(before, after, each):
        return np.full(after.scores.shape, each)

    tiny(reward=functools.partial(constant, each=2))
    resume("run", reward=functools.partial(constant, each=2), progress=False)
    with pytest.raises(ValueError, match="keeps its reward"):
        resume("run", reward=functools.partial(constant, each=-5))


def test_a_task_given_as_objects_survives_a_resume():
    def round_number(before, after):
        rounds.update(before.round.tolist())
        return np.ones(after.scores.shape)

    rounds, start = set(), midgame(moves=40)
    rules = Rules(max_rounds=start.round + 1)
    tiny(rules=rules, reward=round_number, starts=[start])
    with pytest.raises(ValueError, match=r"give it again, as in resume\(out, reward="):
        resume("run", allow_import=True)
    with pytest.raises(ValueError, match="keeps its reward"):
        resume("run", reward="win")
    with pytest.raises(ValueError, match="keeps its starts"):
        resume("run", reward=round_number, starts=[midgame(moves=41)])
    rounds.clear()
    resume("run", steps=257, reward=round_number, starts=[start], progress=False)
    assert min(rounds) == start.round > 1


@pytest.mark.parametrize("starts", ["mine:LISTED", "starts.json"])
def test_listed_starts_are_kept_in_the_run_folder(starts):
    Path("starts.json").write_text(json.dumps([midgame(moves=2).to_dict()]))
    tiny(starts=starts)
    Path("starts.json").unlink(), Path("mine.py").unlink()
    resume("run", steps=257, progress=False)
    assert logged("steps") == [256, 512]


def test_a_run_on_many_tile_tables_can_be_loaded():
    rules = [Rules(tiles=random_tiles(seed), max_rounds=1) for seed in range(70)]
    assert Weights.load(tiny(rules=rules, envs=2)).trained_on == tuple(rules)


@pytest.mark.slow
@pytest.mark.parametrize("init", ["ppo", "ppo-v1", "first", "first/agent.safetensors", "champion"])
def test_a_run_starts_from_the_weights_given(init):
    if init.startswith("first"):
        tiny("first", network="cells:width=8")
    value = {"algo": "value", "games": 2, "workers": 1} if init == "champion" else {}
    given = load_weights(init, False)
    trained = Weights.load(tiny(init=init, learning_rate=1e-9, seed=5, **value))
    assert (trained.network, trained.features) == (given.network, given.features)
    for name, tensor in given.tensors.items():
        own = trained.tensors[name][: len(tensor)]  # the critic has gained the other seats
        assert torch.allclose(torch.tensor(own), torch.tensor(tensor), atol=1e-5)
    Path("first/agent.safetensors").unlink(missing_ok=True)
    resume("run", progress=False)


@pytest.mark.slow
def test_a_network_trains_by_alphazero_from_starts_and_plays_in_workers():
    own = {"network": "mine:Net", "starts": "mine:fresh"}
    tiny(algo="alphazero", simulations=2, envs=70, rollout=2, workers=2, **own)
    with pytest.raises(ValueError, match="allow_import"):
        load("run")
    entrants = ["run:simulations=2", "run:simulations=0"]
    assert compare(entrants, 2, rules=SHORT, workers=2, allow_import=True).games == 2


@pytest.mark.slow
def test_the_example_learns(project):
    example = ROOT / "examples" / "own_network.py"
    assert len(example.read_text().splitlines()) <= 40
    (project / example.name).write_text(example.read_text())
    python(example.name, 100_000)
    margins = logged("margin against random", "runs/own-network")
    assert margins[-1] > max(0, margins[0])
    assert (
        load("runs/own-network", allow_import=True).act(game := midgame()) in game.legal_actions()
    )


@pytest.mark.parametrize("flag", ["--reward=faulty:pay", "--network=faulty:Net"])
def test_a_fault_in_the_users_code_has_its_traceback(flag, capsys):
    Path("faulty.py").write_text(
        "import torch\n"
        "def pay(*_):\n"
        "    return int('many')\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, rules):\n"
        "        super().__init__(1, 1)\n"
        "    forward = pay\n"
    )
    assert main(["train", "--out=run", *FLAGS, flag]) == 1
    assert 'faulty.py", line 3, in pay' in capsys.readouterr().err
    assert main(["train", "--out=run", *FLAGS, "--reward=wins"]) == 1
    assert "Traceback" not in capsys.readouterr().err
