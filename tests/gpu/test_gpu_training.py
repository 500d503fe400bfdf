"""Training on a GPU."""

import functools
import warnings

import pytest
import simulation
import torch
import torch._dynamo
import torch._inductor
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

from potion_agents import compare, load
from potion_agents.models.mlp import Mlp
from potion_agents.models.tokens import Tokens
from potion_agents.models.weights import Weights
from potion_agents.training import Collector, Graphs, Settings, gae, live, on_gpu, resume, train
from potion_agents.training.checks import Trial
from potion_agents.training.gpu import forward
from potion_agents.training.plan import Plan
from potion_env import Game, GameBatch, Rules
from potion_env.torch import TensorBatch, devices
from support import logged, potion

SMALL = {"envs": 8, "rollout": 12, "batch_size": 16, "rating_games": 1, "workers": 1}


def tiny(out, device, **settings):
    given = SMALL | {"steps": 250, "device": device, "network": "tokens:width=32"} | settings
    train(out, Settings(**given), Rules(max_rounds=3), progress=False)
    return Weights.load(out / "latest.safetensors", True).tensors


def alike(one, other):
    return all((one[name] == other[name]).all() for name in one)


@pytest.mark.parametrize("opponent", [None, "greedy", "random", "ppo"])
def test_a_rollout_is_what_the_network_and_the_rules_make_of_it(device, opponent):
    rules, plain = Rules(max_rounds=3), GameBatch(20, seed=0, reward="score", max_rounds=3)
    network = Tokens(rules, 16).to(device)
    games = TensorBatch(20, rules, seed=0, reward="score", device=device)
    with warnings.catch_warnings(action="error"):  # as when it gives up the graph
        rollout = Collector(games, network, opponent, state=True).collect(60)
    rows = rollout.learning.nonzero(as_tuple=True)
    outputs = rollout.evaluate(network, rows)
    chosen = outputs.logits.log_softmax(1).gather(1, rollout.action[rows][:, None])[:, 0]
    assert chosen.allclose(rollout.log_prob[rows], atol=1e-4)
    assert outputs.values.allclose(rollout.values[rows], atol=1e-4)
    assert not rollout.values[:-1][~rollout.learning].any()
    assert rollout.learning.all() == (opponent is None) and rollout.done.any()
    assert rollout.rewards.equal(rollout.points) and gae(rollout)[0].isfinite().all()
    if device == "cpu":
        assert (simulation.state.replays > 50) == (opponent != "ppo")

    step = plain.reset()
    for t in range(60 if opponent is None else 0):
        assert (rollout.observation[t].cpu().numpy() == step.observation).all()
        assert (rollout.state[t].cpu().numpy() == plain.state()).all()
        step = plain.step(rollout.action[t].cpu())
        while (forced := step.action_mask.sum(1) == 1).any():
            step = plain.step(step.action_mask.argmax(1), forced)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"opponent": "greedy", "optimizer": "adam", "epochs": 2}])
def test_graphs_change_nothing_that_is_learned(simulated, settings, tmp_path, monkeypatch):
    with warnings.catch_warnings(action="error", category=UserWarning):
        captured = tiny(tmp_path / "captured", simulated, **settings)
    assert simulation.state.replays > 35
    monkeypatch.setattr(Graphs, "__call__", lambda self, function: function)
    assert alike(captured, tiny(tmp_path / "plain", simulated, **settings))
    assert not alike(captured, tiny(tmp_path / "other", simulated, entropy=0.1, **settings))


def test_a_network_that_waits_for_the_gpu_trains_without_graphs_and_says_so(device, tmp_path):
    with pytest.warns(UserWarning) as said:
        tiny(tmp_path, device, network="cells:width=8")
    graphs = [
        str(each.message).split(":")[0] for each in said if "a CUDA graph" in str(each.message)
    ]
    assert graphs == ["rollouts run without a CUDA graph", "updates run without a CUDA graph"]
    assert logged("steps", tmp_path)[-1] >= 250


def test_a_run_resumes_on_the_other_device(device, tmp_path, monkeypatch):
    def counting(run):
        kept = run.keep("kept", {"list": []})
        assert all(each.device == run.device for each in kept["list"])
        kept["list"].append(torch.ones(1, device=run.device))
        run.log(1, count=sum(kept["list"]))

    train(
        tmp_path / "own",
        Settings(
            algo=counting,
            steps=1,
            device=device,
            network="mlp",
            **{"rating_games": 1, "workers": 1},
        ),
        progress=False,
    )
    tiny(tmp_path / "ppo", device)
    for turn, there in enumerate(["cpu", device], 2):
        with monkeypatch.context() as patch:
            if turn == 2:
                patch.setattr(devices, "gpu_number", lambda _: None)
            resume(tmp_path / "own", algo=counting, steps=turn, device=there, progress=False)
            resume(tmp_path / "ppo", steps=250 * turn, device=there, progress=False)
    assert logged("count", tmp_path / "own") == [1, 2, 3]
    assert logged("steps", tmp_path / "ppo")[-1] >= 750


def test_a_run_from_a_gpu_resumes_where_there_is_none(tmp_path):
    tiny(tmp_path, "cpu", network="mlp:width=4", steps=50)
    file = tmp_path / "settings.json"
    file.write_text(file.read_text().replace('"device": "cpu"', '"device": "cuda:99"'))
    with pytest.raises(ValueError, match="device 'cuda:99' cannot be used"):
        resume(tmp_path, steps=150, progress=False)
    resume(tmp_path, steps=150, device="cpu", envs=5, progress=False)
    assert logged("steps", tmp_path) == [96, 96 + 5 * 12]
    with pytest.raises(ValueError, match="keeps its envs"):
        resume(tmp_path, steps=300, envs=4, progress=False)


def test_alphazero_asks_the_live_network_about_all_its_games_at_once(device, tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(live, "forward", lambda *x: sizes.append(len(x[1])) or forward.forward(*x))
    tiny(tmp_path, device, algo="alphazero", envs=100, rollout=2, simulations=2, batch_size=64)
    assert sizes[:3] == [100] * 3
    assert load(tmp_path).act(Game(seed=0)) in Game(seed=0).legal_actions()


def own_reward(before, after):
    return after.scores


@on_gpu(envs=7, learning_rate=0.5)
def own_algorithm(run, envs=3, batch_size=5):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("tokens:width=512", 16384, 16384, 50_000_000)),
        ({"opponent": "greedy", "envs": 9}, ("tokens:width=512", 9, 16384, 50_000_000)),
        ({"network": "mlp", "starts": [Game()]}, ("mlp", 16384, 16384, 50_000_000)),
        ({"algo": "alphazero"}, ("tokens:width=512", 4096, 4096, 2_000_000)),
        ({"algo": own_algorithm}, ("tokens:width=512", 7, 5, 50_000_000)),
        ({"algo": functools.partial(own_algorithm)}, ("tokens:width=512", 7, 5, 50_000_000)),
        (
            {"algo": functools.partial(own_algorithm, envs=2)},
            ("tokens:width=512", 2, 5, 50_000_000),
        ),
        ({"algo": "value"}, ("value-desks", 512, 1024, 200_000)),
        ({"network": "scorer:width=8"}, ("scorer:width=8", 512, 1024, 500_000)),
        ({"opponent": "league"}, ("tokens:width=512", 512, 1024, 500_000)),
        ({"reward": own_reward}, ("tokens:width=512", 512, 1024, 500_000)),
        ({"starts": f"{__name__}:own_reward"}, ("tokens:width=512", 512, 1024, 500_000)),
    ],
)
def test_the_sizes_suit_a_gpu_unless_the_cpu_holds_it_back(settings, expected, monkeypatch):
    monkeypatch.setattr(devices, "gpu_number", lambda _: 0)
    values = Plan.new(Settings(**settings), [Rules()]).values
    assert tuple(values[x] for x in ("network", "envs", "batch_size", "snapshot_steps")) == expected


def test_defaults_for_a_gpu_are_checked_and_do_not_apply_to_a_cpu():
    values = Plan.new(Settings(algo=own_algorithm), [Rules()]).values
    assert (values["network"], values["envs"], values["learning_rate"]) == ("scorer", 3, 2e-3)
    with pytest.raises(ValueError, match="did you mean 'envs'"):
        on_gpu(env=1)
    with pytest.raises(ValueError, match="envs"):
        on_gpu(envs=0)


class Hungry(Mlp):
    def __init__(self, rules, most=0, training=False):
        super().__init__(rules, 4)
        self.limit = most, training

    def forward(self, observation, mask):
        if (len(mask), self.training) == self.limit:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return super().forward(observation, mask)


@pytest.mark.parametrize(
    ("limit", "advice"),
    [("most=8", "lower --envs or --rollout"), ("most=16,training=True", "lower --batch-size")],
)
def test_running_out_of_memory_names_the_setting(limit, advice, tmp_path):
    with pytest.raises(MemoryError, match=advice):
        tiny(tmp_path / "run", "cpu", network=f"{__name__}:Hungry:{limit}")
    assert not (tmp_path / "run").exists()


class Delicate(Mlp):
    def forward(self, observation, mask):
        logits, values = super().forward(observation, mask)
        return (logits + 500) - 500, values


class Branching(Mlp):
    def forward(self, observation, mask):
        return super().forward(observation * (1 if observation.sum() > 0 else 2), mask)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (Tokens, []),
        (Delicate, ["Delicate runs without bfloat16"]),
        (Branching, ["Branching runs without torch.compile"]),
    ],
)
@torch._dynamo.config.patch(cache_size_limit=1)  # each run must have its own count
def test_a_network_is_sped_up_as_far_as_it_allows(kind, said, monkeypatch):
    compile_fully = torch.compile

    def only_trace(function, fullgraph, options):  # which is far quicker
        assert options.keys() <= set(torch._inductor.list_options())
        return compile_fully(function, fullgraph=fullgraph, backend="eager")

    monkeypatch.setattr(torch, "compile", only_trace)
    network = kind(Rules(), 16)
    trial = Trial(GameBatch(4, seed=0), lambda: kind(Rules(), 16), torch.device("cpu"))
    given = network, trial._observations, trial._masks, 2
    right = forward.forward(*given)[1]
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as found:
        forward.speed_up(network, trial)
        _, values = (forward.forward(*given)[1] for _ in range(2))
    assert [
        str(each.message).split(":")[0] for each in found if each.category is UserWarning
    ] == said
    assert values.allclose(right, atol=0.03) and values.equal(right) == (kind is Delicate)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:.* without torch.compile")
@torch._dynamo.config.patch(cache_size_limit=1)
def test_a_run_of_many_variants_does_not_use_up_torchs_compilations(monkeypatch):
    compile_fully, graphs = torch.compile, []

    def only_trace(function, fullgraph, options):
        return compile_fully(function, fullgraph=True, backend=lambda x, _: graphs.append(x) or x)

    monkeypatch.setattr(torch, "compile", only_trace)
    network = Tokens(Rules(players=6), 8)
    trial = Trial(GameBatch(4, seed=0), lambda: Tokens(Rules(), 8), torch.device("cpu"))
    forward.speed_up(network, trial)
    for players in (2, 5, 2):
        forward.forward(network, *TensorBatch(4, players=players).reset()[:2], players)
    assert len(graphs) == 2


@pytest.mark.slow
def test_a_backward_pass_that_does_not_compile_is_found_before_it_is_needed(monkeypatch):
    def refuse(*_):
        raise RuntimeError("no Triton")

    backend = aot_autograd(fw_compiler=lambda graph, _: make_boxed_func(graph), bw_compiler=refuse)
    monkeypatch.setattr(
        forward, "_compiled", lambda *_: torch.compile(forward._plainly, backend=backend)
    )
    network = Mlp(Rules(), 4)
    trial = Trial(GameBatch(4, seed=0), lambda: Mlp(Rules(), 4), torch.device("cpu"))
    forward.speed_up(network, trial)
    with pytest.warns(UserWarning, match="Mlp runs without torch.compile: .*no Triton"):
        forward.forward(network, trial._observations, trial._masks, 2)[1].sum().backward()
    assert network.values.weight.grad.any()


def test_a_graph_lasts_when_another_is_replaced(device):
    graphs, weights = Graphs(device), torch.ones(512, 512, device=device)
    kept = graphs(lambda x: {"product": x @ weights})
    for scale in range(1, 4):
        replaced = graphs(lambda x, scale=scale: {"product": scale * x @ weights})
        for n in range(6):
            torch.cuda.empty_cache()
            assert kept(n * weights)["product"].eq(512 * n).all()
            assert replaced(n * weights)["product"].eq(512 * n * scale).all()


def test_what_no_graph_could_do_is_refused_on_a_cpu_too():
    with pytest.raises(TypeError, match="takes only tensors on cpu"):
        Graphs("cpu")(lambda rate: {})(0.1)
    with pytest.raises(TypeError, match="must return a dict of tensors, not None"):
        Graphs("cpu")(lambda: None)()


def test_a_batch_that_a_cpu_could_not_hold_is_refused_by_the_networks_size():
    rollout = Collector(TensorBatch(2), Tokens(Rules(), 512)).collect(1)
    rollout.learning = torch.ones(2000, 2000, dtype=torch.bool)
    with pytest.raises(ValueError, match=r"2,208\.0 GB .* lower --batch-size"):
        next(rollout.minibatches(4_000_000))


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_the_error_is_one_line(tmp_path):
    done = potion("train", "--device=cuda", "--out", tmp_path / "run", check=False)
    assert done.stderr.startswith("potion: error: device 'cuda' cannot be used")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


@pytest.mark.gpu
def test_the_default_run_is_compiled_and_captured_and_learns(cuda, tmp_path):
    settings = Settings(device=cuda, steps=20_000_000, rating_games=2)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* without (a CUDA graph|torch.compile)")
        train(tmp_path, settings, progress=False)
    assert "tokens:width=512" in (tmp_path / "settings.json").read_text()
    assert compare([str(tmp_path), "greedy"], 200).win_rate().value > 0.7


@pytest.mark.gpu
def test_too_many_games_for_the_gpu_name_the_setting(cuda, tmp_path):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(
        (torch.cuda.memory_reserved() + 5e8) / torch.cuda.mem_get_info()[1]
    )
    try:
        with pytest.raises(MemoryError, match="lower --envs"):
            tiny(tmp_path / "run", cuda, envs=200_000, network="mlp")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
