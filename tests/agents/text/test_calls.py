"""The calls of `TextAgent`: how many at once, after a failure, and within a budget."""

import asyncio
import functools
import json
import shutil
import sys
import threading
import time

import pytest

from potion_agents import EntrantError, OutOfCalls, TextAgent, benchmark, benchmark_costs, compare
from potion_agents.arena.entrant import enter_one
from potion_agents.benchmarking import suite
from potion_agents.cli import main
from potion_agents.text import caller
from potion_env import BatchedAgent, Game, GameBatch
from support import DATA, games_of

SHORT = {"max_rounds": 2, "games": 8}
MODULE = """
import random
from potion_agents import TextAgent

async def complete(prompt):
    with open("calls", "a") as file:
        file.write(".")
    return "Move: " + random.choice(prompt.splitlines()[-1].split(", "))

agent = TextAgent(complete)
"""


def last_legal(prompt):
    return f"Move: {prompt.splitlines()[-1].split(', ')[-1]}"


class Model:
    """Like an API's client, it has a name and changes as it is used."""

    def __init__(self, name="small", fails=lambda call: False):
        self.name, self.fails, self.prompts, self.lock = name, fails, [], threading.Lock()

    def __call__(self, prompt):
        with self.lock:
            self.prompts.append(prompt)
            if self.fails(len(self.prompts)):
                raise ConnectionError("overloaded")
        return last_legal(prompt)


class Crowd:
    """Answers nothing until so many calls are in flight, and notes the most that ever were."""

    def __init__(self, size):
        self.size, self.now, self.most, self.loops = size, 0, 0, set()
        self.gathered = asyncio.Event()

    async def __call__(self, prompt):
        self.now += 1
        self.most = max(self.most, self.now)
        self.loops.add(asyncio.get_running_loop())
        if self.now == self.size:
            asyncio.get_running_loop().call_later(0.2, self.gathered.set)  # time for one too many
        await asyncio.wait_for(self.gathered.wait(), 60)
        self.now -= 1
        return last_legal(prompt)


@pytest.fixture
def small_suite(monkeypatch):
    tasks = [
        suite.Task(part, f"{part} {n}", "greedy-v1", 6, {"max_rounds": 2})
        for part, n in (("play", 1), ("play", 2), ("generalisation", 1))
    ]
    monkeypatch.setattr(suite, "TASKS", tasks)
    monkeypatch.setattr(suite, "PUZZLES", 4)


@pytest.mark.parametrize(("games", "concurrency"), [(12, 12), (100, 40)])
def test_a_match_has_as_many_calls_in_flight_as_asked(games, concurrency):
    """In the first, every game is needed; in the second, more than one chunk."""
    crowd = Crowd(concurrency)
    agent = TextAgent(crowd, concurrency=concurrency, attempts=1)
    compare([agent, "random"], games, max_rounds=1)
    assert (crowd.most, len(crowd.loops)) == (concurrency, 1)


def test_the_benchmarks_tasks_share_the_calls_in_flight(small_suite):
    crowd = Crowd(20)
    benchmark(TextAgent(crowd, concurrency=20, attempts=1))
    assert crowd.most == 20


def test_an_async_function_works_within_a_running_loop():
    async def notebook_cell():
        return TextAgent(Crowd(1)).act(Game(seed=0))

    assert asyncio.run(notebook_cell()) == TextAgent(last_legal).act(Game(seed=0))


def test_the_games_do_not_depend_on_how_the_calls_are_made():
    def games(workers, concurrency):
        agent = TextAgent(last_legal, concurrency=concurrency)
        return games_of(compare([agent, "random"], 40, max_rounds=1, workers=workers))

    assert games(None, 50) == games(1, 1) == games(2, 2)


def test_waiting_for_calls_changes_no_game_against_a_searching_agent():
    """So a benchmark score does not depend on it."""

    class LastLegal(BatchedAgent):
        def act_batch(self, batch, active):
            return batch.rules.num_actions - 1 - batch.action_mask()[:, ::-1].argmax(axis=1)

    text, plain = (
        games_of(compare([agent, "planner"], workers=1, **SHORT))
        for agent in (TextAgent(last_legal), LastLegal())
    )
    assert text | {"replies": None} == plain | {"replies": None}


def test_an_opponent_of_the_users_stays_on_the_users_thread():
    threads = set()

    def opponent(game):
        threads.add(threading.get_ident())
        return game.legal_actions()[0]

    compare([TextAgent(last_legal), opponent], 40, max_rounds=1)
    assert threads == {threading.get_ident()}


def test_an_exit_in_an_async_function_is_reported():
    async def keyless(prompt):
        sys.exit("set the key")

    with pytest.raises(EntrantError, match="set the key"):
        compare([TextAgent(keyless), "random"], 2)
    TextAgent(Crowd(1)).act(Game(seed=0))  # the loop lives on


def test_a_match_that_is_settled_pays_for_no_further_game():
    model = Model()
    results = compare([TextAgent(model, concurrency=64), "greedy"], until_significant=True)
    assert results.to_dict()["entrants"][0]["calls"] == len(model.prompts)


def test_a_failure_in_the_last_task_stops_the_others(small_suite):
    others, failed = [], threading.Event()

    def complete(prompt):
        if "last round" in prompt:
            failed.set()
            raise ConnectionError("overloaded")
        others.append(prompt)
        failed.wait(60)
        time.sleep(1)
        return last_legal(prompt)

    with pytest.raises(EntrantError, match="overloaded"):
        benchmark(TextAgent(complete, concurrency=64, attempts=1))
    assert len(others) < 100  # of about 150


def test_a_failing_call_is_tried_again_after_a_growing_wait(monkeypatch, caplog):
    waits, model = [], Model(fails=lambda call: call <= 4)
    monkeypatch.setattr(caller.Meter, "sleep", lambda _, seconds: waits.append(seconds))
    caller._report_once.cache_clear()
    agent = TextAgent(model)
    agent.act(Game(seed=0))
    assert (len(model.prompts), agent.counts["calls"]) == (5, 1)
    assert waits == pytest.approx([0.625, 1.125, 2.125, 4.125], abs=0.125)
    assert caplog.text.count("ConnectionError") == 1

    down = Model(fails=bool)
    with pytest.raises(ConnectionError):
        TextAgent(down, attempts=3).act(Game(seed=0))
    assert len(down.prompts) == 3


def test_ctrl_c_is_not_tried_again():
    calls = []

    def interrupted(prompt):
        calls.append(prompt)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        TextAgent(interrupted, wait=0).act_batch(GameBatch(1))
    assert len(calls) == 1


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_match_stops_at_its_budget_and_pays_for_nothing_twice(concurrency, tmp_path):
    whole, model = Model(), Model()
    expected = compare([TextAgent(whole), "random"], **SHORT)
    entrants = [TextAgent(model, concurrency=concurrency), "random"]
    play = functools.partial(compare, entrants, out=tmp_path, max_calls=25, **SHORT)
    stops = (len(whole.prompts) - 1) // 25
    for run in range(stops):
        with pytest.raises(OutOfCalls, match=r"after 25 calls.*--reuse-unverified"):
            play(reuse_unverified=run > 0)
        assert len(model.prompts) == 25 * (run + 1)
    assert games_of(play(reuse_unverified=True)) == games_of(expected)
    assert stops > 1 and sorted(model.prompts) == sorted(whole.prompts)


def test_failed_calls_count_toward_the_budget(tmp_path):
    model = Model(fails=lambda call: call % 2)
    with pytest.raises(OutOfCalls):
        compare([TextAgent(model, wait=0, attempts=99), "random"], out=tmp_path, max_calls=30)
    assert len(model.prompts) == 30


def test_an_outage_loses_no_reply(tmp_path):
    whole, model = Model(), Model(fails=lambda call: call == 30)
    compare([TextAgent(whole), "greedy"], **SHORT)
    entrants = [TextAgent(model, attempts=1), "greedy"]
    with pytest.raises(EntrantError, match="overloaded") as stop:
        compare(entrants, out=tmp_path, **SHORT)
    assert "--reuse-unverified" in stop.value.__notes__[-1]
    with (tmp_path / "replies.jsonl").open("a") as file:
        file.write('\n{"format": 1, "ke')  # as after a kill
    compare(entrants, out=tmp_path, reuse_unverified=True, **SHORT)
    assert len(model.prompts) == len(whole.prompts) + 1


def test_saved_replies_are_for_one_model(tmp_path):
    def play(complete, **more):
        return compare([TextAgent(complete), "greedy"], 40, max_rounds=1, out=tmp_path, **more)

    def of(move):
        return lambda prompt: f"Move: {prompt.splitlines()[-1].split(', ')[move]}"

    with pytest.raises(OutOfCalls):
        play(of(-1), max_calls=20)
    saved = (tmp_path / "replies.jsonl").read_bytes()
    with pytest.raises(FileExistsError, match=r"did not reply as in.*--reuse-unverified"):
        play(of(0))
    assert (tmp_path / "replies.jsonl").read_bytes() == saved
    assert play(of(-1)).games == 40


def test_a_model_is_known_by_its_settings_and_not_by_its_use():
    def known_as(complete, **settings):
        return enter_one(TextAgent(complete, **settings)).identity

    used = Model()
    used(Game(seed=0).prompt())
    assert known_as(used, concurrency=2) == known_as(Model())
    others = Model("large"), Model({"name": "a"}), Model({"name": "b"}), Model(0.2), Model(0.7)
    names = [*map(known_as, others), known_as(used), known_as(used, retries=0)]
    assert len(set(names)) == len(names)


def test_the_replies_of_format_1(tmp_path):
    folder = shutil.copytree(DATA / "arena-v1-replies", tmp_path / "run")
    entrants = [TextAgent(last_legal), "greedy-v1"]
    play = functools.partial(compare, entrants, 2, max_rounds=1, out=folder)
    saved = (folder / "replies.jsonl").read_text()
    (folder / "replies.jsonl").write_text(saved.replace('"format": 1', '"format": 2'))
    with pytest.raises(ValueError, match="upgrade potion-env"):
        play(reuse_unverified=True)
    (folder / "replies.jsonl").write_text(saved, "utf-16")
    with pytest.raises(ValueError, match=r"line 1 of .* is no saved reply"):
        play(reuse_unverified=True)
    (folder / "replies.jsonl").write_text(saved, "utf-8-sig", newline="\r\n")
    calls = play(out=None).to_dict()["entrants"][0]["calls"]
    assert play(reuse_unverified=True, max_calls=calls - 5).games == 2


@pytest.mark.parametrize(
    ("first", "settings", "cause"),
    [
        ("greedy", {}, "no entrant is one"),
        (TextAgent(str), {"workers": 2}, "leave out --workers"),
        (TextAgent(str), {"out": None}, "needs --out"),
        (TextAgent(str), {"max_calls": 0}, "max_calls must be"),
    ],
)
def test_a_budget_that_could_not_be_kept_is_refused(first, settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        compare([first, "random"], **{"max_calls": 9, "out": tmp_path / "run"} | settings)
    assert not (tmp_path / "run").exists()


def test_a_sampling_model_is_benchmarked_in_instalments(small_suite, project, capsys):
    (project / "mine.py").write_text(MODULE)
    command = ["benchmark", "mine:agent", "--out=run", "--max-calls=100", "--json"]
    assert main(command) == 1
    assert "--reuse-unverified" in capsys.readouterr().err
    assert (project / "calls").stat().st_size == 100
    assert 0 in (main([*command, "--reuse-unverified"]) for _ in range(9))
    tasks = json.loads(capsys.readouterr().out)["tasks"]
    assert sum(task["calls"] for task in tasks) == (project / "calls").stat().st_size


def test_a_lost_task_stops_no_other(small_suite):
    agent = TextAgent(lambda prompt: last_legal(prompt) * ("last round" not in prompt))
    assert list(benchmark(agent).refused) == ["last turns"]


def test_a_dry_run_makes_no_call_and_comes_close(small_suite, project, capsys):
    (project / "mine.py").write_text(MODULE)
    command = ["benchmark", "mine:agent", "--tasks", "puzzles", "--out=run", "--json"]
    assert main([*command, "--dry-run"]) == 0
    assert json.loads(capsys.readouterr().out)["games"] == 4
    assert {path.name for path in project.iterdir()} == {"mine.py"}

    model = Model()
    agent = TextAgent(model, rules=False)
    costs = benchmark_costs(agent, tasks="play")
    assert not model.prompts and f"About {costs.calls.value:,} calls" in str(costs)
    benchmark(agent, tasks="play")
    assert costs.calls.low < len(model.prompts) < 1.5 * costs.calls.high
    size = sum(map(len, model.prompts)) / len(model.prompts)
    assert costs.characters.value / costs.calls.value == pytest.approx(size, rel=0.2)
    with pytest.raises(ValueError, match="greedy is none"):
        benchmark_costs("greedy")
