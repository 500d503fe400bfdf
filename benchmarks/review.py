"""Whether `review` ranks the agents rightly, leaves good turns alone, and agrees with its chart."""

import argparse
import itertools
import time

import potion_agents
from potion_agents.arena.report import with_interval
from potion_agents.arena.statistics import mean_interval, written
from potion_env import GameBatch, Record

SEED = 2027  # used neither in training nor in choosing the thresholds
AGENTS = "random-v1", "greedy-v1", "planner-v1", "champion-v3"
MIXED = "champion-v3", "greedy-v1", "ppo-v3", "planner-v1", "champion-v2"
VARIANTS = {
    "3 players": {"players": 3},
    "4 players": {"players": 4},
    "2 players, both expansions": {"ectoplasm": True, "mandragora": True},
}
ROUNDING = 0.002  # of four figures with three digits each


def play(names, deal, **options):
    """The names take the seats in turn."""
    [game] = GameBatch.from_deals([deal], seed=SEED, **options)
    record = Record(game, [names[seat % len(names)] for seat in range(game.rules.players)])
    agents = [potion_agents.load(name, seed=SEED) for name in record.names]
    while not (game := record.game).is_over:
        record.play(agents[game.current_player].act(game))
    return record


def mixed(deal):
    first = deal % len(MIXED)
    return play(MIXED[first:] + MIXED[:first], deal, players=2 + deal % 3)


def contradictions(records, review):
    """Marked turns that lost more than the chart fell, luck aside."""
    count = 0
    for number, turns in itertools.groupby(review.turns, lambda turn: turn.record):
        turns, [shares] = list(turns), GameBatch.from_games([records[number].game]).win_shares
        for turn, after in zip(turns, [*(turn.chances for turn in turns[1:]), shares], strict=True):
            fall = turn.chances[turn.seat] + turn.luck[turn.seat] - after[turn.seat]
            count += turn.grade != "good" and round(turn.chance_lost - fall, 3) > ROUNDING
    return count


def row(label, records, workers):
    started = time.perf_counter()
    review = potion_agents.review(records, workers=workers)
    seconds = (time.perf_counter() - started) * workers / len(records)
    turns = review.to_pandas().assign(marked=lambda turns: turns.grade != "good")
    games = turns.query("round > 0").groupby("record")
    forms = {"points_lost": ".1f", "chance_lost": ".1%", "marked": ".0%", "luck": "+.1%"}
    figures = [
        with_interval(written(mean_interval(games[column].mean().to_numpy())), form)
        for column, form in forms.items()
    ]
    print(f"| {label} | {len(records)} | {' | '.join(figures)} | {seconds:.0f} |", flush=True)
    return review


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=40)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    header = "agent", "games", "points lost", "chance lost", "marked", "own luck"
    print(f"| {' | '.join(header)} | seconds a game |\n{'|---' * 7}|")
    for agent in AGENTS:
        row(f"`{agent}`", [play([agent], deal) for deal in range(args.games)], args.workers)
    for name, options in VARIANTS.items():
        records = [play(AGENTS[-1:], deal, **options) for deal in range(max(2, args.games // 2))]
        row(f"`{AGENTS[-1]}`, {name}", records, args.workers)
    records = list(map(mixed, range(args.games)))
    first = row("five agents, 2 to 4 players", records, args.workers)
    second = potion_agents.review(records, seed=1, workers=args.workers)
    marked, again = (review.to_pandas().grade != "good" for review in (first, second))
    print(f"\n{contradictions(records, first)} of {marked.sum()} marks contradict the chart.")
    print(f"With another seed, {again[marked].mean():.0%} of those turns are marked again.")
