"""The manual's ladder: each agent alone against copies of an anchor, seats rotated.

Finished matches are kept in --out, so the command can be stopped and run again.
"""

import argparse
import re
from pathlib import Path

import potion_agents

SEED = 2029  # used neither in training nor in choosing weights and settings
STYLES = ["always-help", "never-help", "skill-rush", "big-tiles", "deny"]
SLOW_GAMES = 400  # for a learned search among three or more players
LEARNED = ["ppo-v1", "ppo-v2", "ppo-v3", "gumbel", "champion-v1", "champion-v2", "champion-v3"]
BUDGETS = [
    "champion-v3:samples=4,width=32,plans=16,finalists=4",
    "champion-v3",
    "champion-v3:samples=60,width=360,plans=192,finalists=48",
]
VARIANTS_SEED = 2030  # their games on SEED led to the champion's setting `expansions`
CLOSE = "champion-v3", "champion-v2"  # so two players get three times the games
# Player counts, and the agents with their anchors.
TABLES = [
    ([2, 3, 4], [(agent, "greedy") for agent in ("random", "mcts", "planner")]),
    ([2, 3, 4], [(agent, "planner") for agent in LEARNED]),
    ([2, 3, 4], [("ppo-v2", "ppo-v1"), ("ppo-v3", "ppo-v2"), ("champion-v3", "champion-v2")]),
    ([2], [("champion-v2", "champion-v1"), ("ppo-v3", "champion-v2")]),
    ([2], [(agent, "planner") for agent in ("mcts", *STYLES)]),
    ([2], [(agent, "champion-v2") for agent in BUDGETS]),
]
IN_VARIANTS = [("ppo-v3", "planner"), ("champion-v3", "champion-v2")]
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


def play(args, agent, anchor, games, seed=SEED, **options):
    """The agent's win rate, and the time of each for a turn."""
    if agent.startswith(("gumbel", "champion")) and options.get("players", 2) > 2:
        games = min(games, SLOW_GAMES)
    elif (agent, anchor) == CLOSE and options == {"players": 2}:
        games *= 3
    out = args.out / re.sub(r"\W+", "-", f"{agent} {anchor} {options}").strip("-")
    results = potion_agents.compare(
        [agent, anchor], games, seed=seed, workers=args.workers, out=out, **options
    )
    rate, low, high = (100 * number for number in results.win_rate())
    times = (float(f"{each['ms_per_turn']:.2g}") for each in results.to_dict()["entrants"])
    return f"{rate:.1f}% ({low:.1f}-{high:.1f})", " against ".join(f"{ms:g}" for ms in times)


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

    def chosen(pairs):
        return [pair for pair in pairs if pair[0] in (args.agents or pair)]

    for counts, pairs in TABLES:
        print_header("agent", "against", *(f"{n} players" for n in counts), "ms a turn")
        for pair in chosen(pairs):
            played = [play(args, *pair, args.games, players=n) for n in counts]
            print_row(*(f"`{name}`" for name in pair), *(rate for rate, _ in played), played[0][1])
    if pairs := chosen(IN_VARIANTS):
        print_header("variant", *(f"`{agent}` against `{anchor}`" for agent, anchor in pairs))
        for name, options in VARIANTS.items():
            games = args.games * 4 // 5 // options.get("players", 2)
            played = (play(args, *pair, games, VARIANTS_SEED, **options) for pair in pairs)
            print_row(name, *(f"{rate}, {times} ms" for rate, times in played))


if __name__ == "__main__":
    main()
