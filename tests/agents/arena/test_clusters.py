"""Matches on a Dask cluster."""

import logging
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from distributed.comm import CommClosedError

from potion_agents import benchmark, compare
from potion_agents.arena.scheduling import WorkersLost
from potion_agents.benchmarking import suite
from potion_agents.training import Settings, train
from support import TINY_RUN, games_of, potion

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.mark.slow
def test_results_are_the_same_as_locally(address):
    def play(**workers):
        field = ["greedy", "random", "planner:samples=1,width=1,plans=2"]
        field.append(lambda game: game.legal_actions()[-1])
        return games_of(compare(field, 40, max_rounds=30, **workers))

    assert play(scheduler=address) == play(workers=1)


@pytest.mark.slow
def test_self_play_is_the_same_wherever_it_is_played(address, tmp_path):
    small = {"steps": 1000, "envs": 130, "rollout": 4, "simulations": 2, "rating_games": 1}
    agents = {
        train(tmp_path / str(n), Settings("alphazero", **small, **on), progress=False).read_bytes()
        for n, on in enumerate([{"workers": 1}, {"workers": 2}, {"scheduler": address}])
    }
    assert len(agents) == 1


def test_workers_play_the_code_as_it_is_now(address, project):
    for choice, wins in (("game.legal_actions()[0]", 0), ("greedy.act(game)", 1)):
        Path("mine.py").write_text(
            "import potion_agents\ngreedy = potion_agents.load('greedy')\n"
            f"def act(game):\n    return {choice}\n"
        )
        played = [
            compare(["mine:act", "greedy"], 8, **w)
            for w in ({"scheduler": address}, {"workers": 1})
        ]
        assert games_of(played[0]) == games_of(played[1])
        assert (played[0].margin().value == 0) == wins


@pytest.mark.slow
def test_an_agent_that_kills_its_workers(project):
    Path("mine.py").write_text("import os\ndef act(game):\n    os._exit(1)\n")
    scheduler = {"allowed_failures": 0}
    with LocalCluster(n_workers=1, scheduler_kwargs=scheduler, **LOOPBACK) as cluster:
        flags = "--quiet", "--out=run", "--scheduler", cluster.scheduler_address
        done = potion("arena", "mine:act", "greedy", *flags, check=False)
    assert done.stderr == (
        "potion: error: a worker was lost, perhaps to entrant 'mine:act'. "
        "Repeat the command to resume.\n"
    )


def test_a_result_counts_if_its_worker_goes_just_after_sending_it(address, monkeypatch):
    gather = Client._gather

    async def gather_and_lose(client, futures):
        results = await gather(client, futures)
        futures[0]._state.lose()
        return results

    monkeypatch.setattr(Client, "_gather", gather_and_lose)
    there = compare(["greedy", "random"], 8, scheduler=address)
    assert games_of(there) == games_of(compare(["greedy", "random"], 8, workers=1))


def test_a_result_that_is_fetched_at_the_second_try_prints_nothing(address, monkeypatch, caplog):
    fetch = Client._gather_remote

    async def miss_once(client, *args):
        monkeypatch.setattr(Client, "_gather_remote", fetch)
        return {"status": "error", "keys": list((await fetch(client, *args))["data"])}

    monkeypatch.setattr(Client, "_gather_remote", miss_once)
    log = logging.getLogger("distributed.client")
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    there = compare(["greedy", "random"], 8, scheduler=address)
    assert Client._gather_remote is fetch
    assert not [record for record in caplog.records if record.name == log.name]
    assert games_of(there) == games_of(compare(["greedy", "random"], 8, workers=1))


def test_a_result_that_cannot_be_fetched_stops_the_match(address, monkeypatch):
    async def fail(client, futures):
        raise CommClosedError

    monkeypatch.setattr(Client, "_gather", fail)
    with pytest.raises(WorkersLost, match="the cluster has shut down"):
        compare(["greedy", "random"], 8, scheduler=address)


@pytest.mark.slow
def test_a_cluster_that_shuts_down(project):
    command = [sys.executable, "-m", "potion_agents", "arena", "greedy", "random", "--quiet"]
    command += ["--games=1000000", "--out=run", "--scheduler"]
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster:
        run = subprocess.Popen([*command, cluster.scheduler_address], stderr=subprocess.PIPE)
        while run.poll() is None and not list(project.glob("run/chunks/*.npz")):
            time.sleep(0.1)
    try:
        errors = run.communicate(timeout=120)[1].decode()
    finally:
        run.kill()
    line, *more = errors.splitlines()
    assert not more, errors
    assert "were lost" in line and line.endswith("Repeat the command to resume.")


@pytest.mark.slow
def test_seeds_on_the_threads_of_one_worker_train_as_they_would_alone(address, tmp_path):
    alone = train(tmp_path / "a", Settings(**TINY_RUN, steps=512, seed=2), progress=False)
    settings = Settings(**TINY_RUN, steps=512, scheduler=address)
    out = train(tmp_path / "b", settings, seeds=[1, 2], progress=False)
    assert (out / "seed-2" / alone.name).read_bytes() == alone.read_bytes()


@pytest.mark.slow
def test_the_benchmark_scores_the_same_as_locally(address, monkeypatch):
    monkeypatch.setattr(suite, "TASKS", (suite.TASKS[0], suite.TASKS[-1]))
    there, here = (
        benchmark("ppo-v2:temperature=1", quick=True, **on)
        for on in ({"scheduler": address}, {"workers": 1})
    )
    assert there.parts == here.parts
