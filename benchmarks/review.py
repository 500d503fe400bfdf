"""Whether `review` ranks the agents rightly, leaves good turns alone, and explains the results."""

import argparse
import time

import numpy as np

import potion_agents
from potion_agents.arena.report import with_interval
from potion_agents.arena.statistics import mean_interval, written
from potion_env import GameBatch, Record

SEED = 2027  # used neither in training nor in choosing the thresholds
AGENTS = "random-v1", "greedy-v1", "planner-v1", "champion-v3"
VARIANTS = {
    "3 players": {"players": 3},
    "4 players": {"players": 4},
    "2 players, both expansions": {"ectoplasm": True, "mandragora": True},
    "6 players, both expansions": {"ectoplasm": True, "players": 6},
}


def self_play(name, games, **options):
    records = [Record(game) for game in GameBatch.from_deals(range(games), seed=SEED, **options)]
    agent = potion_agents.load(name, seed=SEED)
    for record in records:
        while not (game := record.game).is_over:
            record.play(agent.act(game))
    return records


def row(label, records, workers):
    started = time.perf_counter()
    review = potion_agents.review(records, workers=workers)
    seconds = (time.perf_counter() - started) * workers / len(records)
    turns = review.to_pandas().query("round > 0")
    games = turns.assign(marked=turns.grade != "good").groupby("record")
    figures = [
        with_interval(written(mean_interval(games[column].mean().to_numpy())), form)
        for column, form in (("points_lost", ".1f"), ("chance_lost", ".1%"), ("marked", ".0%"))
    ]
    print(f"| {label} | {len(records)} | {' | '.join(figures)} | {seconds:.0f} |", flush=True)
    return review


def explained(records, review):
    """For two players: seat 0's result beside its chance at the start, the losses and the luck."""
    results = np.array([0 in record.game.winners for record in records], float)
    start = np.array([turn.chances[0] for turn in review.turns if turn.first_move == 0])
    lost, luck = (
        np.array([seat[key] for seat in review.summary]).reshape(-1, 2)
        for key in ("chance_lost", "luck")
    )
    errors = lost[:, 1] - lost[:, 0]
    fits = [np.corrcoef(results, start + part)[0, 1] for part in (errors, errors + luck[:, 0])]
    mean_luck = with_interval(written(mean_interval(luck[:, 0])), "+.0%")
    return (
        "correlation with the result: errors {:.2f}, errors and luck {:.2f}; mean luck {}".format(
            *fits, mean_luck
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=40)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    print("| agent | games | points lost | chance lost | marked | seconds a game |")
    print("|---|---|---|---|---|---|")
    notes = []
    for agent in AGENTS:
        records = self_play(agent, args.games)
        notes.append(f"{agent}: {explained(records, row(f'`{agent}`', records, args.workers))}")
    for name, options in VARIANTS.items():
        records = self_play(AGENTS[-1], max(2, args.games // 2), **options)
        row(f"`{AGENTS[-1]}`, {name}", records, args.workers)
    print("", *notes, sep="\n")
