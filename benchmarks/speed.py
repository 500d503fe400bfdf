"""Time potion-env beside its peers, in alternating rounds of one run.

Run `make bench`, or `python benchmarks/speed.py [SECTION ...]` with the `peers` and `train` extras.
"""

import argparse
import statistics
import time
from functools import partial

import gpu_workloads as gpu
import resources
import workloads as w

# In each section, every workload is compared with the last.
SECTIONS = {
    "aec": {
        "env(), 2 players": w.our_aec,
        "env(), 4 players": partial(w.our_aec, players=4),
        "env(), 6 players": partial(w.our_aec, players=6),
        "PettingZoo connect_four_v3": w.pettingzoo_aec,
    },
    "sample": {
        "env() with Discrete.sample": partial(w.our_aec, sample=True),
        "connect_four_v3 with Discrete.sample": partial(w.pettingzoo_aec, sample=True),
    },
    "gym": {
        "PotionExplosion-v0 against greedy": w.our_gym,
        "PotionExplosion-v0 against random play": partial(w.our_gym, None),
        "CartPole-v1": w.cart_pole,
    },
    "vector": {
        "PotionVecEnv(512) against greedy": w.our_sb3_vector,
        "PotionVecEnv(512) against random play": partial(w.our_sb3_vector, None),
        "Gymnasium vector env (512) against greedy": w.our_gym_vector,
        "Gymnasium vector env (512) against random play": partial(w.our_gym_vector, None),
        "the same with int8, against greedy": partial(w.our_gym_vector, dtype="int8"),
        "GameBatch(1024)": w.our_batch,
    },
    "batch": {
        "GameBatch(1024)": w.our_batch,
        "Pgx backgammon": partial(w.pgx_batch, "backgammon"),
        "Pgx connect_four": w.pgx_batch,
    },
    "players": {
        "GameBatch(1024), 4 players": partial(w.our_batch, players=4),
        "GameBatch(1024), 6 players": partial(w.our_batch, players=6),
        "GameBatch(1024), 2 players": w.our_batch,
    },
    "parts": {
        "observe() alone": partial(w.our_part, "observe"),
        "action_mask() alone": partial(w.our_part, "action_mask"),
        "random_actions() alone": partial(w.our_part, "random_actions"),
        "copying a step's observations and masks": w.copy_outputs,
        "the whole step": w.our_batch,
    },
    "playout": {
        "playout(), 2 players": w.our_playouts,
        "playout(), 4 players": partial(w.our_playouts, 4),
        "playout(), 6 players": partial(w.our_playouts, 6),
        "OpenSpiel connect_four": w.open_spiel_playouts,
    },
    "threads": {
        "GameBatch(4096), two threads": partial(w.our_batch, 4096, threads=2),
        "GameBatch(4096), one thread": partial(w.our_batch, 4096),
    },
    "scale": {
        "100,000 games, reused buffers": partial(w.our_batch, 100_000, 500, reuse_buffers=True),
        "1,024 games, reused buffers": partial(w.our_batch, reuse_buffers=True),
    },
    "explode": {"explode (tracks)": w.our_explode, "Python loop (tracks)": w.python_explode},
    "training": {"train.py": w.our_training, "MLP on DummyVecEnv": w.plain_training},
    "gpu": {
        "TensorBatch(262,144) in a CUDA graph": gpu.our_batch,
        "the same, 6 players": partial(gpu.our_batch, players=6),
        "the same, played by greedy": partial(gpu.our_batch, agent="greedy"),
        "the same with no graph, and each step checked": partial(gpu.our_batch, captured=False),
        "TensorBatch(16,384) in a CUDA graph": partial(gpu.our_batch, 16_384),
        "Pgx backgammon (16,384)": partial(w.pgx_batch, "backgammon", 16_384, "gpu"),
        "Pgx connect_four (262,144)": partial(w.pgx_batch, "connect_four", 262_144, "gpu"),
    },
    "gpu-training": {
        "PPO with tokens:width=512, learning only": gpu.our_training,
        "the same without bfloat16 and torch.compile": partial(gpu.our_training, sped_up=False),
    },
    "arena": {
        "greedy against greedy, two workers (games)": partial(w.greedy_arena, 2),
        "greedy against greedy, one (games)": partial(w.greedy_arena, 1),
    },
}


def rates(run, seconds):
    """Steps per second of wall time, and per second of CPU time on all threads."""
    steps, wall, cpu = 0, time.perf_counter(), time.process_time()
    while time.perf_counter() - wall < seconds:
        steps += run()
    return steps / (time.perf_counter() - wall), steps / (time.process_time() - cpu)


def spread(values, form):
    return f"{statistics.median(values):{form}} ({min(values):{form}}-{max(values):{form}})"


def measure(workloads, rounds, seconds):
    runs = {}
    for name, set_up in workloads.items():
        try:
            runs[name] = set_up()
            runs[name]()
        except ImportError as error:
            print(f"| {name} | not measured: {error} | | | |")
    measured = [{name: rates(run, seconds) for name, run in runs.items()} for _ in range(rounds)]
    baseline = list(workloads)[-1]
    for name in runs:
        cells = [spread([each[name][clock] for each in measured], ",.0f") for clock in (0, 1)]
        for clock in (0, 1):
            compared = name != baseline and baseline in runs
            ratios = [each[name][clock] / each[baseline][clock] for each in measured if compared]
            cells.append(spread(ratios, ".2f") if ratios else "")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    names = [*SECTIONS, "resources"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.4, help="for a workload in a round")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(names):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    print(f"Median (lowest-highest) of {args.rounds} rounds. Ratios are taken within each round.\n")
    print(
        "| workload | steps/s | steps per CPU second | ratio, wall | ratio, CPU |\n"
        + "|---" * 5
        + "|"
    )
    for section in args.sections or names:
        if section == "resources":
            resources.report()
        else:
            measure(SECTIONS[section], args.rounds, args.seconds)


if __name__ == "__main__":
    main()
