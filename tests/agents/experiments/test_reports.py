"""Reports across seeds, from run folders that are made up."""

import csv
import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from potion_agents import report
from potion_agents.cli import main
from potion_env import Rules
from support import DATA, ROOT

RATE = "win rate against greedy"


def write_run(folder, final, seed, steps=400, logged=(100, 200, 400), rules=None, **settings):
    """Its win rate rises in a straight line, and a step takes a tenth of a CPU second."""
    folder.mkdir(parents=True)
    saved = {"settings": {"steps": steps, "seed": seed, **settings}, "format": 2}
    saved["rules"] = [(rules or Rules()).to_dict()]
    (folder / "settings.json").write_text(json.dumps(saved))
    rows = [f"{n},{n / 5},{n / 10},1.0,{final * n / steps},200,-3.5" for n in logged]
    header = f"steps,seconds,cpu_seconds,win rate against random,{RATE},games against greedy,return"
    if rows:
        (folder / "progress.csv").write_text("\n".join([header, *rows, ""]))


def write_group(folder, finals, **options):
    for seed, final in enumerate(finals):
        write_run(folder / f"seed-{seed}", final, seed, **options)
    return folder


@pytest.fixture
def groups(tmp_path):
    return [
        write_group(tmp_path / "a", [0.1, 0.5, 0.6, 0.7, 0.8]),
        write_group(tmp_path / "b", [0.2, 0.2, 0.3, 0.4, 0.5], gamma=0.5),
    ]


def test_the_figures_are_those_worked_out_by_hand(groups):
    summary = report(groups).to_dict()
    assert (summary["metrics"], summary["notes"]) == ([RATE], [])
    a, b = (group["metrics"][RATE] for group in summary["groups"])
    assert (a["iqm"]["value"], b["iqm"]["value"]) == pytest.approx((0.6, 0.3))
    # Winsorised, its runs are 0.5, 0.5, 0.6, 0.7, 0.7. Student's factor for 96% is 4.849.
    assert a["iqm"]["high"] == pytest.approx(0.6 + 4.849 * (0.04 / (3 * 2)) ** 0.5, abs=1e-4)
    assert b["mean"] == pytest.approx({"value": 0.32, "low": 0.1581, "high": 0.4819}, abs=1e-4)
    assert a["games"] == [200] * 5
    [pair] = summary["comparisons"]
    assert pair["probability_of_improvement"]["value"] == pytest.approx(19.5 / 25)
    curve = a["curves"]["cpu_seconds"]
    assert (curve["x"], curve["value"]) == ([10, 20, 40], pytest.approx([0.15, 0.3, 0.6]))
    assert (curve["low"][-1], curve["high"][-1]) == pytest.approx([*a["iqm"].values()][1:])


def test_three_seeds_that_all_win_prove_little(tmp_path):
    finals = {"a": [0.7, 0.8, 0.9], "b": [0.1, 0.2, 0.3]}
    made = report([write_group(tmp_path / name, each) for name, each in finals.items()])
    assert made.to_dict()["comparisons"][0]["p_value"] == pytest.approx(0.1)
    improvement = made.to_dict()["comparisons"][0]["probability_of_improvement"]
    assert improvement["low"] < 0.5 < improvement["value"] == improvement["high"] == 1


def test_curves_join_runs_with_other_snapshots_and_go_no_further(tmp_path):
    write_run(tmp_path / "one", 0.3, 1, steps=300, logged=(100, 400))
    write_run(tmp_path / "other", 0.6, 2, steps=300, logged=(200, 300))
    curve = report(tmp_path).to_dict()["groups"][0]["metrics"][RATE]["curves"]["steps"]
    assert (curve["x"], curve["value"]) == ([200, 300], pytest.approx([0.3, 0.45]))


@pytest.mark.parametrize(
    ("odd", "note"),
    [
        ({"logged": (100,)}, "counts as far as its slowest run: odd at 25%"),
        ({"logged": ()}, "no snapshot, left out: odd"),
    ],
)
def test_an_odd_run_is_named(odd, note, groups):
    write_run(groups[0] / "odd", 0.5, seed=9, **odd)
    made = report(groups[0])
    assert len(made.notes) == 1
    assert note in str(made) and note in made.to_markdown()


def test_an_unfinished_run_is_not_averaged_with_finished_ones(groups):
    write_run(groups[0] / "odd", 0.5, seed=9, logged=(100,))
    [group] = report(groups[0]).to_dict()["groups"]
    assert [run["steps"] for run in group["runs"]] == [100] * 6
    assert sum(run["finished"] for run in group["runs"]) == 5


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ({"seed": 2}, "share a seed, and would count twice: odd, seed-2"),
        ({"steps": 200}, "runs of a differ in steps"),
        ({"rules": Rules(players=3)}, "runs of a differ in players"),
    ],
)
def test_only_seeds_of_one_experiment_are_pooled(odd, cause, groups):
    write_run(groups[0] / "odd", 0.5, **{"seed": 9} | odd)
    with pytest.raises(ValueError, match=cause):
        report(groups[0])


def test_groups_that_cannot_be_compared_fairly_are_said_to_be_so(groups, tmp_path):
    write_run(tmp_path / "lone", 0.5, 1, steps=200)
    made = report([groups[0], tmp_path / "lone"])
    for note in ("only one seed", "a 400 steps; lone 200 steps"):
        assert note in str(made)
    assert made.to_dict()["groups"][1]["metrics"][RATE]["iqm"]["low"] is None
    assert made.to_dict()["comparisons"][0]["p_value"] is None


def mix(groups, *players):
    for group, counts in zip(groups, players, strict=True):
        for path in group.glob("*/settings.json"):
            rules = [Rules(players=count).to_dict() for count in counts]
            path.write_text(json.dumps(json.loads(path.read_text()) | {"rules": rules}))


def test_another_mix_of_the_same_rules_is_named(groups):
    mix(groups, [2, 2, 3], [2, 3, 3])
    assert "different rules: players" in report(groups).notes[0]


def test_runs_that_were_rated_on_different_games_are_not_compared(groups):
    mix(groups, [2, 4], [4, 2])
    with pytest.raises(ValueError, match=r"rated on different games.*players"):
        report(groups)


def test_a_bare_name_in_the_first_release_meant_version_1(tmp_path):
    write_run(run := tmp_path / "run", 0.5, 1, opponent="ppo")
    for path in run.iterdir():
        text = path.read_text().replace("greedy", "ppo")
        path.write_text(text.replace('"format": 2', '"format": 1'))
    assert report(run).to_dict()["metrics"] == ["win rate against ppo-v1"]


def test_a_run_that_has_lost_its_settings_is_not_passed_over(groups):
    (groups[0] / "seed-2" / "settings.json").unlink()
    with pytest.raises(FileNotFoundError, match=r"seed-2.settings\.json"):
        report(groups)


def test_an_anchor_that_a_run_lacks_is_left_out_with_a_note(groups):
    path = groups[1] / "seed-4" / "progress.csv"
    path.write_text(path.read_text().replace("1.0,0.5,", "1.0,,"))
    assert f"{RATE} is left out, since it is not in the last row of b/seed-4." in str(
        report(groups)
    )
    with pytest.raises(ValueError, match=r"is not in the last row of b/seed-4$"):
        report(groups, metrics=RATE)


def test_missing_curves_and_ties_are_said_to_be_so(tmp_path):
    write_run(tmp_path / "early", 0.0, 1, steps=200, logged=(100, 200))
    write_run(tmp_path / "late", 0.0, 2, steps=200, logged=(300, 400))
    text = str(report({"both": tmp_path}))
    assert "The runs of both do not overlap in CPU time" in text
    assert f"The runs of both all tie in {RATE}" in text and "0.0% (unbounded)" in text
    with pytest.raises(ValueError, match="late is in several groups"):
        report({"both": tmp_path, "one": tmp_path / "late"})


def test_a_second_group_is_not_taken_for_the_output(groups):
    with pytest.raises(TypeError, match="1 positional argument"):
        report(*groups)


def test_a_released_run_folder_is_read():
    made = report(DATA / "run-ppo-v1", metrics="margin against greedy")
    assert made.to_dict()["groups"][0]["metrics"]["margin against greedy"]["scores"] == [-29.5]
    assert "logged no CPU time" in made.notes[-1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_that_a_spreadsheet_has_saved_again(encoding, groups):
    before, path = report(groups).to_dict(), groups[0] / "seed-2" / "progress.csv"
    header, *rows = path.read_text().replace(",", ";").replace(".", ",").splitlines()
    path.write_bytes("\r\n".join(["My run", header, *rows[::-1], ";;;;;;"]).encode(encoding))
    assert report(groups).to_dict() == before


def test_a_log_with_its_columns_moved_and_one_of_remarks(groups):
    before, path = report(groups).to_dict(), groups[0] / "seed-2" / "progress.csv"
    rows = zip(path.read_text().splitlines(), ["notes", "", "dips at 200", "3"], strict=True)
    path.write_text("\n".join(" , ".join([note, *row.split(",")[::-1]]) for row, note in rows))
    assert report(groups).to_dict() == before


@pytest.mark.parametrize("recase", [str.upper, str.title])
def test_a_log_with_its_header_recased(recase, tmp_path):
    group = write_group(tmp_path / "a", [0.1, 0.2], opponent="mine:Bot")
    for path in group.glob("*/progress.csv"):
        path.write_text(path.read_text().replace("greedy", "mine:Bot"))
    before = report(group).to_dict()
    path.write_text(recase(path.read_text()))
    assert report(group).to_dict() == before
    assert report(group, metrics="return").to_dict()["metrics"] == ["return"]


@pytest.mark.extras
@pytest.mark.parametrize("step", ["savefig", "replace"])
def test_ctrl_c_leaves_a_report_all_new_or_all_old(step, groups, tmp_path, monkeypatch):
    from matplotlib.figure import Figure  # noqa: PLC0415

    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def second_call_is_interrupted(*args, **options):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return real(*args, **options)

    report(groups, out=tmp_path / "out")
    old, owner, calls = files(), Figure if step == "savefig" else Path, itertools.count()
    real = getattr(owner, step)
    monkeypatch.setattr(owner, step, second_call_is_interrupted)
    with pytest.raises(KeyboardInterrupt):
        report(groups[0], out=tmp_path / "out")
    assert files() == old if step == "savefig" else not files().items() & old.items()
    assert len(files()) == (6 if step == "savefig" else 5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("a nowhere", "there is no folder nowhere"),
        ("a a", "given twice"),
        ("a ./a/", "the group a is given twice"),
        (".", "holds groups of runs: name each one, such as a"),
        ("empty", "is no run folder, and holds none"),
        ("a --metric retrun", "did you mean 'return'"),
        ("b", "progress.csv, row 3, seconds: 'forty' is not a number"),
    ],
)
def test_bad_input_is_explained(flags, cause, groups, project, capsys):
    path = groups[1] / "seed-0" / "progress.csv"
    path.write_text(path.read_text().replace("200,40.0", "200,forty"))
    (project / "empty").mkdir()
    assert main(["report", *flags.split()]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.extras
def test_the_files_keep_names_as_text(groups, tmp_path):
    out, names = tmp_path / "paper", ["=1+1|*x*", "_$a^$"]
    made = report(dict(zip(names, groups, strict=True)), out=out)
    assert json.loads((out / "report.json").read_text()) == made.to_dict()
    assert r"=1+1\|\*x\*" in (out / "report.md").read_text()
    rows = list(csv.DictReader((out / "scores.csv").read_text().splitlines()))
    assert [row["group"] for row in rows] == [f"'{names[0]}", names[1]]
    assert [float(row["iqm"]) for row in rows] == made.to_pandas()["iqm"].tolist()
    assert len(made.plot().legends[0].get_texts()) == 2
    assert (out / "curves.pdf").read_bytes().startswith(b"%PDF")

    assert main(["report", str(groups[0]), "--out", str(out)]) == 0
    assert not (out / "comparisons.csv").exists()
    (out / "report.json").write_text('{"mine": 1}')
    with pytest.raises(FileExistsError, match=r"would overwrite .*report\.md"):
        made.save(out)


@pytest.mark.extras
@pytest.mark.parametrize("letters", [20, 150])
def test_the_legend_stays_inside_the_figure(letters, tmp_path):
    groups = {name * letters: write_group(tmp_path / name, [0.5]) for name in "abcd"}
    figure = report(groups).plot()
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert -1 < box.x0 < box.x1 < figure.bbox.x1 + 1


@pytest.mark.extras
def test_the_numbers_of_steps_do_not_overlap(tmp_path):
    group = write_group(tmp_path, [0.5], steps=300_000, logged=(30_000, 300_000))
    figure = report(group).plot()
    figure.draw_without_rendering()
    boxes = [each.get_window_extent() for each in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 2 and all(a.x1 + 5 < b.x0 for a, b in itertools.pairwise(boxes))


@pytest.mark.parametrize(
    "seeds", [pytest.param(n, marks=[pytest.mark.slow] * (n != 3)) for n in range(2, 11)]
)
def test_the_intervals_cover_as_the_manual_says(seeds):
    coverage = runpy.run_path(str(ROOT / "benchmarks" / "intervals.py"))["coverage"]
    found = coverage("normal", seeds, 3000, np.random.default_rng(seeds))
    assert min(found) >= 0.93
    manual = (ROOT / "docs" / "reference" / "statistics.md").read_text()
    [row] = [line for line in manual.splitlines() if line.startswith("| normal | 2 to 10 |")]
    ranges = np.array([cell.strip(" %").split("-") for cell in row.split("|")[3:-1]], float)
    assert found == pytest.approx(ranges.mean(axis=1) / 100, abs=0.02)
