"""How the suite's puzzles were made. They are model-labelled: each best turn is a search's.

A position from a game between planners becomes the game's last turn, so that only points count. It
is kept if two very wide searches agree on the best score, their turn needs no luck, and `planner`
does not find it.
"""

import argparse
import itertools
import json
from pathlib import Path

from potion_agents import load
from potion_env import Game, IllegalAction

SEED = 14_100_000
WIDE = "champion-v2:width=1024,plans=256,samples=8"
SEARCHES = WIDE, f"{WIDE},skills=2,big_tiles=1,deny=0"  # they order their beams differently
DEALS = 64  # of the hidden marbles, in all of which the solution must score the same


def last_turns(seed):
    """The positions at the starts of the second player's turns, each made the last of its game."""
    game, planner, seat = Game(seed=seed), load("planner-v1", seed=seed), None
    while not game.is_over:
        if game.phase == "turn" and game.current_player == 1 and seat == 0 and game.round > 1:
            position = game.to_dict() | {"countdown": 0}
            position["stacks"] = [stack[:3] for stack in position["stacks"]]  # to keep it small
            yield {key: position[key] for key in ("tracks", "stacks", "desks", "countdown")} | {
                "current_player": 1
            }
        seat = game.current_player
        game.play(planner.act(game))


def turn(spec, game):
    """An agent's final score, and its moves."""
    game, agent, moves = game.copy(), load(spec, seed=0), []
    while not game.is_over and game.phase != "tiebreak":
        moves.append(game.action_names[agent.act(game)])
        game.play(moves[-1])
    return int(game.scores[1]), moves


def needs_no_luck(game, moves, score):
    """The last moves may depend on the deal, so long as they gain nothing."""
    for deal in range(DEALS):
        other, greedy = game.determinize(deal), load("greedy-v1")
        for move in moves:
            try:
                other.play(move)
            except IllegalAction:
                break
        while not other.is_over:
            other.play(greedy.act(other))
        if other.scores[1] != score:
            return False
    return True


def level_the_scores(position, best):
    """Help tokens level the scores, so that playing to win is playing for the most points."""
    lead = best - Game.from_dict(position, 0).scores[0]
    tokens = (lead - 1) // 2  # of two points each; they leave a lead of one or two
    desk = position["desks"][int(tokens > 0)]
    desk["helps"] = desk.get("helps", 0) + abs(int(tokens))
    return 2 * max(0, int(tokens))  # what that costs the player to move


def puzzle_from(position):
    game = Game.from_dict(position, 0)
    floor, (best, moves) = turn("planner-v1", game)[0], turn(SEARCHES[0], game)
    greedy = turn("greedy-v1", game)[0]
    if best < max(floor, greedy) + 2 or not needs_no_luck(game, moves, best):
        return None
    if turn(SEARCHES[1], game.determinize(1))[0] != best:
        return None
    cost = level_the_scores(position, best)
    return {"best": best - cost, "greedy": greedy - cost, "solution": moves, "position": position}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=300)
    args = parser.parse_args()
    # One from each game at most, so that they are independent.
    found = (
        next(filter(None, map(puzzle_from, last_turns(s))), None) for s in itertools.count(SEED)
    )
    with args.out.open("x", encoding="utf-8", buffering=1) as file:
        for puzzle in itertools.islice(filter(None, found), args.count):
            print(json.dumps(puzzle, separators=(",", ":")), file=file)
