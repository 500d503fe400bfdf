"""`TensorBatch` on a GPU."""

import importlib.metadata
import re
import subprocess
import uuid

import numpy as np
import pytest
import torch

from potion_agents import load
from potion_agents.compiling import PER_GAME
from potion_agents.training import Graphs
from potion_env import GameBatch, IllegalAction, Rules, random_tiles
from potion_env.engine import steps
from potion_env.engine.cuda.ptx import ptx_of
from potion_env.torch import TensorBatch, games, proof
from support import ROOT, VARIANTS, midgame

GREEDY, RANDOM = load("greedy"), load("random")
SEEN = "observation", "action_mask", "current_player", "rewards", "terminated", "truncated"


def require_alike(step, expected):
    for name in SEEN:
        assert getattr(step, name).cpu().numpy().tobytes() == getattr(expected, name).tobytes()
    rows = expected.final_indices.tolist()
    assert step.scores[rows].tolist() == expected.final.scores.tolist()
    assert step.win_shares[rows].tolist() == expected.final.win_shares.astype("f4").tolist()


@pytest.mark.slow
def test_every_kernel_becomes_ptx_that_nvidias_assembler_takes(tmp_path):
    sources = [*ROOT.glob("potion_env/**/*.py"), *ROOT.glob("agents/**/*.py")]
    marked = re.findall(r"^@per_game.*\ndef (\w+)", "".join(x.read_text() for x in sources), re.M)
    assert sorted(marked) == sorted(work.function.__name__ for work in PER_GAME)
    files = importlib.metadata.files("nvidia-cuda-nvcc-cu12")
    ptxas = next(file.locate() for file in files if file.stem == "ptxas")
    for work in PER_GAME:
        (source := tmp_path / "kernel.ptx").write_text(ptx := ptx_of(work))
        assert ".func" not in ptx  # it calls nothing that the driver would have to find
        assert ("st.shared" in ptx) == work.fills_row
        for gpu in ("sm_70", "sm_90", "sm_120"):
            command = [ptxas, "-v", f"-arch={gpu}", source, "-o", tmp_path / "kernel.cubin"]
            said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
            assert " 0 bytes spill stores" in said


TASKS = {name: (rules, "win") for name, rules in VARIANTS.items()} | {
    "by hand": ({"players": 4, "auto_place": False, "skills": "achievements"}, "score"),
    "own tiles": ({"players": 3, "tiles": random_tiles(1)}, "margin"),
    "one professor": ({"ectoplasm": True, "professors": ["thriftymind"]}, "margin"),
    "cut short": ({"players": 5, "max_rounds": 2}, "score"),
}


@pytest.mark.parametrize("has_starts", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_its_games_are_those_of_a_game_batch(device, task, has_starts):
    options, reward = TASKS[task]
    starts = [midgame(n, 9 * n, countdown=1, **options) for n in range(3)] if has_starts else None
    size, rules = 1003 if device == "cuda" else 19, Rules(countdown=1, **options)
    plain = GameBatch(size, rules, seed=3, reward=reward, starts=starts)
    batch = TensorBatch(size, rules, seed=3, reward=reward, starts=starts, device=device)
    require_alike(batch.reset(), plain.reset())
    ends, turn = 0, 0
    while ends < size + 5:
        is_greedy, turn = turn % 3 > 0, turn + 1
        expected = GREEDY.act_batch(plain) if is_greedy else plain.random_actions()
        actions = batch.choose(GREEDY if is_greedy else RANDOM)
        assert actions.tolist() == expected.tolist()
        require_alike(batch.step(actions), step := plain.step(expected))
        ends += len(step.final)
    assert batch.on_gpu and np.array_equal(batch.state().cpu(), plain.state())
    require_alike(batch.reset(), plain.reset())


def test_in_a_graph_it_plays_the_same_and_an_illegal_action_waits_for_the_check(device):
    plain, batch = GameBatch(70, seed=1), TensorBatch(70, seed=1, device=device)
    plain.reset(), batch.reset()
    ran = []

    def play(mistakes):
        ran.append(True)
        actions = batch.choose(GREEDY) + mistakes
        return batch.step(actions, check=len(ran) > 2)._asdict()  # a graph never checks

    step, mistakes = Graphs(device)(play), torch.zeros(70, dtype=torch.int64, device=device)
    for _ in range(150):
        require_alike(games.TensorStep(**step(mistakes)), plain.step(GREEDY.act_batch(plain)))
    assert len(ran) == 3
    batch.check()

    mistakes[[5, 66]] = 1000
    actions = GREEDY.act_batch(plain)
    require_alike(games.TensorStep(**step(mistakes)), plain.step(actions, (mistakes == 0).cpu()))
    step(0 * mistakes)
    with pytest.raises(IllegalAction, match=f"action {actions[5] + 1000} .* game 5, .*: 2"):
        batch.check()
    batch.check()
    before = batch.state()
    with pytest.raises(IllegalAction, match="no game has moved: in game 5"):
        batch.step(batch.choose(GREEDY) + mistakes)
    assert batch.state().equal(before)


def test_a_gpu_proves_itself_once_and_is_refused_for_one_wrong_bit(device, monkeypatch):
    name, launches, run = str(uuid.uuid4()), [], games.TensorGames._run
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: name)
    monkeypatch.setattr(proof, "_STEPS", 20)

    def run_badly(self, work, *arguments):
        run(self, work, *arguments)
        launches.extend([work] * (self.gpu is not None))
        if self.gpu is not None and work is steps.observe_mover and len(launches) > bad_from:
            arguments[0][-1, -1] ^= 1

    monkeypatch.setattr(games.TensorGames, "_run", run_badly)
    bad_from = 300
    for _ in range(2):
        proof.prove.cache_clear()
        with pytest.raises(RuntimeError, match=f"{name} does not play as .* in `observation`"):
            TensorBatch(2, device=device)
    bad_from = np.inf
    TensorBatch(2, device=device)
    proof.prove.cache_clear(), launches.clear()
    assert TensorBatch(2, device=device).on_gpu and not launches


def test_functions_as_the_task_are_played_on_the_cpu(device):
    task = {"reward": lambda before, after: after.scores - before.scores, "seed": 2}
    plain, batch = GameBatch(3, **task), TensorBatch(3, device=device, **task)
    plain.reset(), batch.reset()
    for _ in range(40):
        require_alike(step := batch.step(batch.choose(RANDOM)), plain.step(plain.random_actions()))
    assert not batch.on_gpu and {each.device.type for each in step} == {device}


@pytest.mark.gpu
def test_it_works_on_another_stream_and_in_torchs_own_graph(cuda):
    plain, batch = GameBatch(500, seed=1), TensorBatch(500, seed=1, device=cuda)
    plain.reset(), batch.reset()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step = batch.step(batch.choose(RANDOM))
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(200):
            graph.replay()
            require_alike(step, plain.step(plain.random_actions()))
            require_alike(batch.step(batch.choose(RANDOM)), plain.step(plain.random_actions()))
