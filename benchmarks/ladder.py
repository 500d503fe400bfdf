"""The ladder in docs/agents.md: each agent alone against copies of an anchor, seats rotated.

Finished matches are kept in --out, so the command can be stopped and run again.
"""

import argparse
import re
from pathlib import Path

import potion_agents

SEED = 2027  # used neither in training nor in choosing weights and settings
STYLES = ["always-help", "never-help", "skill-rush", "big-tiles", "deny"]
SLOW_GAMES = 400  # for a learned search among three or more players
STRONG = "champion-v2:plans=160,replies=16"
# Anchor, player counts, and the agents that play it.
TABLES = [
    ("greedy", [2, 3, 4], ["random", "mcts", "planner", "ppo-v1", "ppo-v2"]),
    ("planner", [2, 3, 4], ["ppo-v1", "ppo-v2", "gumbel", "champion-v1", "champion-v2"]),
    ("ppo-v1", [2, 3, 4], ["ppo-v2"]),
    ("champion-v1", [2, 3, 4], ["champion-v2"]),
    ("champion-v1", [2], ["ppo-v2", STRONG]),
    ("planner", [2], ["mcts", *STYLES]),
]
# In these, champion-v2 plays planner. The gaps are wide, so a tenth of the games will do.
VARIANTS = {
    "2 players, the other Skill rule": {"skills": "achievements"},
    "2 players, Ectoplasm": {"ectoplasm": True},
    "2 players, Mandragora": {"mandragora": True},
    "2 players, both expansions": {"ectoplasm": True, "mandragora": True},
    "3 players, both expansions, the other Skill rule": {
        "players": 3, "ectoplasm": True, "mandragora": True, "skills": "achievements"
    },
    "4 players, Ectoplasm": {"players": 4, "ectoplasm": True},
    "5 players": {"players": 5},
    "6 players, both expansions": {"players": 6, "ectoplasm": True},
}  # fmt: skip


def play(args, agent, anchor, games, **options):
    """The agent's win rate, and its time for a turn."""
    if agent.startswith(("gumbel", "champion")) and options.get("players", 2) > 2:
        games = min(games, SLOW_GAMES)
    out = args.out / re.sub(r"\W+", "-", f"{agent} {anchor} {options}").strip("-")
    results = potion_agents.compare(
        [agent, anchor], games, seed=SEED, workers=args.workers, out=out, **options
    )
    rate, low, high = (100 * number for number in results.win_rate())
    milliseconds = results.to_dict()["entrants"][0]["ms_per_turn"]
    return f"{rate:.1f}% ({low:.1f}-{high:.1f})", f"{float(f'{milliseconds:.2g}'):g}"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*cells):
    print(f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", help="only these (default: all)")
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, default=Path("runs/ladder"))
    args = parser.parse_args()

    for anchor, counts, agents in TABLES:
        print_header(f"against `{anchor}`", *(f"{n} players" for n in counts), "ms a turn")
        for agent in agents:
            if agent in (args.agents or agents):
                played = [play(args, agent, anchor, args.games, players=n) for n in counts]
                print_row(f"`{agent}`", *(rate for rate, _ in played), played[0][1])
    if not args.agents or "champion-v2" in args.agents:
        print_header("`champion-v2` against `planner`", "win rate", "ms a turn")
        for name, options in VARIANTS.items():
            print_row(name, *play(args, "champion-v2", "planner", args.games // 10, **options))


if __name__ == "__main__":
    main()
