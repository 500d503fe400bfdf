"""The frozen suite: its tasks, its puzzles and its scores."""

import contextlib
import dataclasses
import hashlib
import json
import shutil

import numpy as np
import pytest

import potion_agents
from potion_agents import Estimate, benchmark, load
from potion_agents.arena.entrant import enter_one
from potion_agents.arena.statistics import rate_interval
from potion_agents.benchmarking import suite
from potion_agents.benchmarking.puzzles import given_away, puzzles
from potion_agents.benchmarking.running import matches_of
from potion_agents.benchmarking.scores import weighted_sum
from potion_agents.cli import main
from potion_env import Game, IllegalAction
from support import DATA, first_move

SMALL = (
    suite.Task("play", "base", "random-v1", 40, {}),
    suite.Task("play", "expanded", "random-v1", 20, {"ectoplasm": True}),
    suite.Task("generalisation", "mirror", "greedy-v1", 20, {"kinds": suite.TRAINING_KINDS}),
)


@pytest.fixture
def small_suite(monkeypatch):
    monkeypatch.setattr(suite, "TASKS", SMALL)
    monkeypatch.setattr(suite, "PUZZLES", 20)
    monkeypatch.setattr(suite, "QUICK_PUZZLES", 4)


def test_version_1_is_frozen():
    """If this fails, undo the change, and make a suite with a new version instead."""
    tasks = [dataclasses.replace(task, options=task.rules().to_dict()) for task in suite.TASKS]
    for task in tasks:
        assert (task.options.pop("help_cost"), task.options.pop("skill_points")) == (2, 4)
    sizes = suite.SEED, suite.QUICK, suite.PUZZLES, suite.QUICK_PUZZLES, dict(suite.WEIGHTS)
    matches = [
        each[2] for quick in (False, True) for each in matches_of(enter_one("random"), quick)
    ]
    chunks = [(match.seed, match.deals, match.chunk_deals) for match in matches]
    text = json.dumps(
        [[*map(dataclasses.astuple, tasks)], sizes, chunks, puzzles()], sort_keys=True
    )
    assert (suite.VERSION, hashlib.sha256(text.encode()).hexdigest()[:16]) == (
        1,
        "7ffb795757ff7166",
    )


def finished(game, moves=()):
    """After the moves, as far as they are legal, and then greedy play."""
    greedy = load("greedy-v1")
    with contextlib.suppress(IllegalAction):
        for move in moves:
            game.play(move)
    while not game.is_over:
        game.play(greedy.act(game))
    return game


def test_every_solution_wins_and_greedy_loses():
    assert len(puzzles()) == suite.PUZZLES
    for seed, puzzle in enumerate(puzzles()):
        game = Game.from_dict(puzzle["position"], seed)
        solved, naive = finished(game.copy(), puzzle["solution"]), finished(game)
        assert (solved.scores[1], solved.winners) == (puzzle["best"], [1])
        assert naive.scores[1] == puzzle["greedy"] <= naive.scores[0]


def test_the_solutions_need_no_luck_with_the_hidden_marbles():
    missed = 0
    for seed, puzzle in enumerate(puzzles(), 1000):
        game = Game.from_dict(puzzle["position"], seed).determinize(seed)
        missed += finished(game, puzzle["solution"]).scores[1] != puzzle["best"]
    assert missed <= 1  # each held in 64 other deals, which leaves room for a rare one


def test_a_puzzle_scores_the_share_of_the_way_from_greedy_to_the_best():
    best, greedy = puzzles()[7]["best"], puzzles()[7]["greedy"]
    scores = [best + 1, best, (best + greedy) / 2, greedy, greedy - 5]
    played = {"deal": np.full(5, 7), "score": np.column_stack([np.zeros(5), scores])}
    points, shares = given_away(played)
    assert (points[0], points[-1]) == (0, best - greedy + 5)
    assert shares.tolist() == [0, 0, 0.5, 1, 1]


def test_the_score_weighs_its_parts(small_suite):
    scores = benchmark("greedy", workers=1)
    parts = {name: part.value for name, part in scores.parts.items()}
    assert parts == {"play": 100, "generalisation": 50, "puzzles": 0}
    assert scores.score.low < scores.score.value == 62.5 < scores.score.high
    summary = scores.to_dict()
    assert (summary["suite"], summary["agent"]) == (1, {"name": "greedy", "identity": "greedy-v1"})
    assert [task["games"] for task in summary["tasks"]] == [40, 20, 20, 20]


def test_some_tasks_give_a_partial_score_and_count_toward_the_whole(small_suite, tmp_path, capsys):
    scores = benchmark("greedy", tasks=["Base", "generalisation"], workers=1, out=tmp_path)
    assert (scores.is_partial, scores.score.value) == (True, 75)  # each has a quarter of the suite
    assert "partial score of 75.0" in str(scores) and "2 of the 4 tasks" in str(scores)
    assert json.loads((tmp_path / "partial-results.json").read_text())["partial"]
    assert not (tmp_path / "results.json").exists()
    whole = benchmark("greedy", tasks=list(suite.WEIGHTS), workers=1, out=tmp_path)
    assert (whole.is_partial, whole.score.value) == (False, 62.5)
    assert capsys.readouterr().err.count("Reused") == 2
    with pytest.raises(ValueError, match="did you mean 'puzzles'"):
        benchmark("greedy", tasks="puzzle")


def test_a_task_that_is_refused_or_played_illegally_is_lost_and_listed(small_suite, tmp_path):
    scores = benchmark("ppo-v1", quick=True, workers=1)
    assert (scores.parts["play"].value, list(scores.refused)) == (50, ["expanded"])
    assert "- expanded: ppo-v1 was trained for" in str(scores)

    def base_only(game):
        if game.rules.ectoplasm:
            raise potion_agents.WrongVariant("no whites")
        return first_move(game)

    assert benchmark(base_only, quick=True, workers=1).refused == {"expanded": "no whites"}

    def cheat(game):
        return 0 if game.rules.ectoplasm else first_move(game)

    scores = benchmark(cheat, quick=True, workers=1, out=tmp_path)
    assert list(scores.refused) == ["expanded"]
    assert "played illegally" in scores.refused["expanded"]
    assert (tmp_path / "tasks" / "expanded" / "failure.json").exists()


def test_a_faulty_search_is_not_taken_for_an_illegal_move(small_suite):
    with pytest.raises(potion_agents.EntrantError, match="IllegalAction"):
        benchmark(lambda game: game.play("zz9"), quick=True, workers=1)
    assert len(benchmark(lambda game: "zz9", quick=True, workers=1).refused) == 4


def test_an_outage_stops_it_and_it_resumes(small_suite, project, capsys):
    (project / "mine.py").write_text(
        "import pathlib\n"
        "def act(game):\n"
        "    if game.rules.ectoplasm and pathlib.Path('outage').exists():\n"
        "        raise ConnectionError\n"
        "    return game.legal_actions()[0]\n"
    )
    (project / "outage").touch()
    command = ["benchmark", "mine:act", "--quick", "--workers=1", "--json"]
    assert main([*command, "--out=run"]) == 1
    assert "ConnectionError" in capsys.readouterr().err
    assert not (project / "run" / "results.json").exists()
    (project / "outage").unlink()
    assert main([*command, "--out=run"]) == 0
    resumed = capsys.readouterr()
    assert "Reused 4 games" in resumed.err and json.loads(resumed.out)["refused"] == []


def test_a_folder_resumes_for_the_same_agent_and_suite_alone(small_suite, project, capsys):
    flags = ["--quick", "--json", "--workers=1", "--quiet", "--out=run"]
    shutil.copytree(DATA / "benchmark-v1", "run")
    saved = json.loads((project / "run" / "results.json").read_text())
    shutil.rmtree(project / "run" / "tasks" / "mirror")
    assert main(["benchmark", "greedy-v1", *flags]) == 0
    out, errors = capsys.readouterr()
    assert errors.count("Reused") == 3
    assert json.loads(out)["score"] == pytest.approx(saved["score"])
    for other, cause in (
        (["random", *flags], "other entrants"),
        (["greedy-v1", *flags[1:]], "holds a run of suite 1, quick"),
        (["greedy-v1", "--out=."], "holds other files"),
    ):
        assert main(["benchmark", *other]) == 1
        assert cause in capsys.readouterr().err
    assert json.loads((project / "run" / "results.json").read_text()) == json.loads(out)


def test_an_agent_that_now_crashes_does_not_replace_its_scores(small_suite, tmp_path):
    benchmark(lambda game: first_move(game), quick=True, workers=1, out=tmp_path)
    saved = (tmp_path / "results.json").read_text()
    with pytest.raises(potion_agents.EntrantError, match="ZeroDivisionError"):
        benchmark(lambda _: 1 // 0, quick=True, workers=1, out=tmp_path)
    assert (tmp_path / "results.json").read_text() == saved


def test_another_agent_saves_no_task_in_a_folder(small_suite, tmp_path):
    folder = shutil.copytree(DATA / "benchmark-v1", tmp_path / "run")
    shutil.rmtree(folder / "tasks" / "base")
    with pytest.raises(FileExistsError, match="other entrants"):
        benchmark("random", quick=True, workers=1, out=folder)
    assert not (folder / "tasks" / "base").exists()


@pytest.mark.parametrize("deals", [12, 120])
def test_the_interval_of_a_weighted_sum_covers(deals):
    rng, truths = np.random.default_rng(deals), np.array([0.99, 0.6, 0.25, 0.1, 0.05])
    weights, covered = [0.1, 0.3, 0.2, 0.2, 0.2], 0
    for _ in range(400):
        rates = [rate_interval(rng.binomial(2, truth, deals) / 2) for truth in truths]
        total = weighted_sum(rates, weights)
        covered += total.low <= truths @ weights <= total.high
    assert covered / 400 > 0.93
    assert weighted_sum([Estimate(5, 2, 5), Estimate(1, -3, 2)], [1, 1]) == (6, 1, 7)
