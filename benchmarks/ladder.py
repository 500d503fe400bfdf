"""The ladder in docs/agents.md: each agent alone against copies of an anchor, seats rotated.

Finished matches are kept in --out, so the command can be stopped and run again.
"""

import argparse
from pathlib import Path

import potion_agents

SEED = 2026  # used neither in training nor in choosing checkpoints
STYLES = ["always-help", "never-help", "skill-rush", "big-tiles", "deny"]
# Anchor, player counts, and the agents that play it.
TABLES = [
    ("greedy", [2, 3, 4], ["random", "greedy", "mcts", "planner", "ppo-v1", "ppo", "champion-v1"]),
    ("planner", [2, 3, 4], ["ppo-v1", "ppo", "champion-v1"]),
    ("planner", [2], ["mcts", *STYLES]),
    ("greedy", [2], ["mcts:iterations=20", "mcts:iterations=60"]),
    ("ppo-v1", [2, 3, 4], ["ppo"]),
    ("ppo-v1", [2], ["champion-v1"]),
    ("ppo", [2], ["champion-v1"]),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", help="only these (default: all)")
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, default=Path("runs/ladder"))
    args = parser.parse_args()

    for anchor, counts, agents in TABLES:
        header = [f"against `{anchor}`", *(f"{n} players" for n in counts), "ms a turn"]
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for agent in agents:
            if args.agents and agent not in args.agents:
                continue
            cells, times = [], []
            for players in counts:
                out = args.out / f"{agent.replace(':', '-')}-{anchor}-{players}"
                results = potion_agents.compare(
                    [agent, anchor],
                    args.games,
                    players=players,
                    seed=SEED,
                    workers=args.workers,
                    out=out,
                )
                rate, low, high = (100 * number for number in results.win_rate())
                cells.append(f"{rate:.1f}% ({low:.1f}-{high:.1f})")
                times.append(results.to_dict()["entrants"][0]["ms_per_turn"])
            print(f"| `{agent}` | {' | '.join(cells)} | {times[0]:.2g} |", flush=True)


if __name__ == "__main__":
    main()
