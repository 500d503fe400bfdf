"""The rules again, in plain Python over positions and move names. It shares no engine code.

Chance is the one thing that it does not decide: it collects the marbles that an action returns,
and `land` then checks the engine's tracks against them.
"""

import copy
import csv
import itertools
from collections import Counter
from pathlib import Path

KINDS = ["wisdom", "magnetism", "abyssal", "love", "prismatic", "sands", "balm", "lavamancing"]
WORDS = {"R": "red", "B": "blue", "K": "black", "Y": "yellow", "W": "white", "G": "green"}
LETTERS = {word: letter for letter, word in WORDS.items()}
BASE = "RBKY"
MARKED = ["help", "wisdom", "magnetism", "abyssal", "balm", "lavamancing"]

with (Path(__file__).parents[1] / "potion_env/tiles.csv").open() as file:
    BUILT_IN = list(csv.DictReader(file))


def ordered(marbles):
    return "".join(sorted(marbles, key="RBKYWG".index))


def less(marbles, taken):
    for marble in taken:
        assert marble in marbles
        marbles = marbles.replace(marble, "", 1)
    return marbles


def pick(track, row):
    """The track after a regular pick, and the marbles taken."""
    below, taken, above = track[:row], track[row], track[row + 1 :]
    while below and above:
        runs = []
        for colour in BASE + "G":
            alike = colour if colour == "G" else colour + "W"
            down, up = len(below) - len(below.rstrip(alike)), len(above) - len(above.lstrip(alike))
            if down and up:
                runs.append((down + up, down, up))
        if not runs:
            break
        _, down, up = max(runs)
        taken += below[-down:] + above[:up]
        below, above = below[:-down], above[up:]
    return below + above, taken


def cell_name(cell):
    return "abcde"[cell[0]] + str(cell[1] + 1)


class Model:
    """Starts from a freshly dealt position."""

    def __init__(self, position):
        position = copy.deepcopy(position)
        self.rules = position["rules"]
        self.tiles = {row["name"]: row for row in self.rules["tiles"] or BUILT_IN}
        self.players = self.rules["players"]
        self.professors = self.rules["professors"] if self.rules["ectoplasm"] else []
        self.tracks, self.other = position["tracks"], position.get("other_tracks", [""] * 5)
        self.stacks, self.offer, self.desks = (
            position["stacks"],
            position["offer"],
            position["desks"],
        )
        self.cauldron = position.get("cauldron", "")
        self.countdown = self.rules["countdown"] or {2: 4, 3: 5, 4: 6, 5: 7, 6: 8}[self.players]
        self.sets = [{"used": Counter(), "earned": []} for _ in self.desks]
        self.drafters = [*range(self.players), *reversed(range(self.players))]
        self.seat, self.round, self.phase, self.winners = 0, 1, "draft", []
        self.picked = self.helped = False
        self.falling = [[], []]  # returned to the Bell dispenser and to the other, not yet landed

    @property
    def desk(self):
        return self.desks[self.seat]

    def recipe(self, tile):
        return "".join(letter * int(self.tiles[tile][WORDS[letter]]) for letter in BASE)

    def kinds(self, desk):
        return Counter(self.tiles[tile]["kind"] for tile in desk["completed"])

    @property
    def scores(self):
        return [
            sum(int(self.tiles[tile]["points"]) for tile in desk["completed"])
            + self.rules.get("skill_points", 4) * desk["skills"]
            - self.rules.get("help_cost", 2) * desk["helps"]
            for desk in self.desks
        ]

    def cells(self):
        return [(t, r) for t in range(5) for r in range(min(8, len(self.tracks[t])))]

    def in_dispenser(self, side):
        return sum(map(len, (self.tracks, self.other)[side])) + len(self.falling[side])

    # What is legal

    def choices(self, effect):
        """Every valid set of cells for an effect."""
        cells, colour = self.cells(), lambda cell: self.tracks[cell[0]][cell[1]]
        if effect in ("help", "wisdom"):
            return [{cell} for cell in cells]
        if effect == "abyssal":
            bottom = [cell for cell in cells if cell[1] == 0]
            groups = (c for n in (1, 2, 3, 4) for c in itertools.combinations(bottom, n))
            return [set(group) for group in groups if len(set(map(colour, group))) == len(group)]
        found = []
        for track in range(5):
            own = [cell for cell in cells if cell[0] == track]
            spans = [own[a:b] for a in range(8) for b in range(a + 2, len(own) + 1)]
            if effect == "magnetism":
                found += [s for s in spans if len(s) == 2 and colour(s[0]) != colour(s[1])]
            elif effect == "balm":
                found += [s for s in spans if len(set(map(colour, s))) == 1]
            else:
                for letter in WORDS:
                    alike = [cell for cell in own if colour(cell) == letter]
                    found += [c for n in range(1, 6) for c in itertools.combinations(alike, n)]
        return [set(choice) for choice in found]

    def next_marks(self):
        cells = {c for choice in self.valid if self.marks <= choice for c in choice - self.marks}
        if self.effect == "balm" and self.marks:
            cells = {(t, r) for t, r in cells if self.marks & {(t, r - 1), (t, r + 1)}}
        return cells

    def placings(self):
        """Every (marble, burner, hole) that the layer rule allows, colours aside."""
        found = set()
        for burner, tile in enumerate(self.desk["brewing"]):
            for hole, marble in itertools.product(tile["needs"] if tile else "", self.desk["held"]):
                green = hole in tile.get("green_layers", "")
                empty = tile["needs"].count(hole) == self.recipe(tile["tile"]).count(hole)
                if (green or empty) if marble == "G" else not green:
                    found.add((marble, burner, hole))
        return found

    def matches(self):
        return {placing for placing in self.placings() if placing[0] == placing[2]}

    def victims(self):
        return [
            n for n in range(1, self.players) if self.desks[(self.seat + n) % self.players]["held"]
        ]

    def usable(self, kind):
        if kind == "love":
            return bool(self.victims())
        if kind == "prismatic":
            return bool(self.placings()) and not self.matches()
        if kind == "sands":
            return any(self.usable(other) for other in self.desk["drunk"] if other != "sands")
        return bool(self.choices(kind))

    def exchanges(self, marbles):
        return {f"exchange {WORDS[a]} {WORDS[b]}" for a in marbles for b in self.cauldron if a != b}

    def legal(self):
        def place(placings):
            return {
                f"place {WORDS[marble]} {burner + 1}"
                + (f" {WORDS[hole]}" if hole != marble else "")
                for marble, burner, hole in placings
            }

        desk, phase = self.desk, self.phase
        if phase == "turn":
            moves = set() if self.picked else set(map(cell_name, self.cells()))
            if self.cells() and not self.helped:
                moves.add("help")
            ready = self.kinds(desk) - Counter(desk["drunk"])
            moves |= {f"drink {kind}" for kind in ready if self.usable(kind)}
            if self.matches():
                return moves | place(self.matches())
            moves |= place(placing for placing in self.placings() if placing[0] in "WG")
            if self.picked or not self.cells():
                keeps = itertools.combinations([WORDS[marble] for marble in desk["held"]], 3)
                moves |= (
                    {"keep " + " ".join(k) for k in keeps} if len(desk["held"]) > 3 else {"end"}
                )
            return moves
        if phase == "marks":
            return set(map(cell_name, self.next_marks())) | (
                {"done"} if self.marks in self.valid else set()
            )
        if phase == "prismatic":
            return place(self.placings()) | ({"done"} if self.placed else set())
        if phase == "sands":
            return {
                f"drink {kind}" for kind in desk["drunk"] if kind != "sands" and self.usable(kind)
            }
        if phase in ("explosiwa", "thriftymind"):
            return self.exchanges(self.haul if phase == "explosiwa" else desk["held"]) | {"done"}
        return {
            "love": {f"opponent {n}" for n in self.victims()},
            "draw": {f"draw {n + 1}" for n in range(5) if self.stacks[n]},
            "draft": {f"draft {n + 1}" for n, tile in enumerate(self.offer) if tile},
            "tiebreak": set(map(cell_name, self.cells())),
            "over": set(),
        }[phase]

    # What happens

    def hold(self, marbles):
        self.desk["held"] = ordered(self.desk["held"] + marbles)

    def give_back(self, marbles):
        for marble in marbles:
            self.falling[self.players > 4 and self.in_dispenser(1) < 80].append(marble)

    def put(self, marble, burner, hole):
        tile = self.desk["brewing"][burner]
        self.desk["held"] = less(self.desk["held"], marble)
        tile["needs"], tile["holds"] = less(tile["needs"], hole), ordered(tile["holds"] + marble)
        if marble == "G":
            tile["green_layers"] = ordered(set(tile["green_layers"] + hole))

    def brew(self, name):
        tile = {"tile": name, "needs": self.recipe(name), "holds": ""}
        if self.rules["mandragora"]:
            tile["green_layers"] = ""
        self.desk["brewing"][self.desk["brewing"].index(None)] = tile

    def play(self, move):
        assert move in self.legal()
        verb, *words = move.split()
        if verb[1:].isdigit():
            self.play_cell("abcde".index(verb[0]), int(verb[1]) - 1)
        else:
            getattr(self, f"play_{verb}")(*words)
        if self.phase == "draw" and not (None in self.desk["brewing"] and any(self.stacks)):
            self.finish_turn()
        if self.phase in ("turn", "prismatic"):
            self.place_and_complete()

    def play_cell(self, track, row):
        if self.phase == "marks":
            self.marks.add((track, row))
            if not self.next_marks():
                self.play_done()
            return
        self.tracks[track], self.haul = pick(self.tracks[track], row)
        self.hold(self.haul)
        if self.phase == "tiebreak":
            self.hauls[self.seat] = len(self.haul)
            self.next_tiebreak()
            return
        self.picked = True
        if "explosiwa" in self.professors and len(self.haul) >= 8 and self.exchanges(self.haul):
            self.phase = "explosiwa"

    def start_marks(self, effect):
        self.phase, self.effect, self.marks, self.valid = (
            "marks",
            effect,
            set(),
            self.choices(effect),
        )

    def play_help(self):
        self.helped = True
        self.desk["helps"] += 1
        self.start_marks("help")

    def play_drink(self, kind):
        if self.phase == "turn":
            self.desk["drunk"] = sorted([*self.desk["drunk"], kind], key=KINDS.index)
        self.phase, self.placed = kind, 0
        if kind in MARKED:
            self.start_marks(kind)

    def play_done(self):
        if self.phase == "marks":
            taken = "".join(self.tracks[track][row] for track, row in self.marks)
            self.tracks = [
                "".join(marble for r, marble in enumerate(track) if (t, r) not in self.marks)
                for t, track in enumerate(self.tracks)
            ]
            (self.give_back if self.effect == "lavamancing" else self.hold)(taken)
        self.phase = "draw" if self.phase == "thriftymind" else "turn"

    def play_place(self, marble, burner, hole=None):
        self.put(LETTERS[marble], int(burner) - 1, LETTERS[hole or marble])
        if self.phase == "prismatic":
            self.placed += 1
            if self.placed == 3 or not self.placings():
                self.phase = "turn"

    def play_opponent(self, number):
        victim = self.desks[(self.seat + int(number)) % self.players]
        self.hold(victim["held"])
        victim["held"], self.phase = "", "turn"

    def play_exchange(self, give, take):
        self.desk["held"] = ordered(less(self.desk["held"], LETTERS[give]) + LETTERS[take])
        self.cauldron = ordered(less(self.cauldron, LETTERS[take]) + LETTERS[give])
        self.play_done()

    def play_end(self):
        self.play_keep(*(WORDS[marble] for marble in self.desk["held"]))

    def play_keep(self, *words):
        kept = "".join(LETTERS[word] for word in words)
        self.give_back(less(self.desk["held"], kept))
        self.desk["held"] = kept
        thrifty = "thriftymind" in self.professors and len(kept) == 3 and self.exchanges(kept)
        self.phase = "thriftymind" if thrifty else "draw"

    def play_draw(self, number):
        self.brew(self.stacks[int(number) - 1].pop(0))

    def play_draft(self, number):
        self.brew(self.offer[int(number) - 1])
        self.offer[int(number) - 1] = None
        self.drafters.pop(0)
        self.seat = self.drafters[0] if self.drafters else 0
        if not self.drafters:
            self.offer, self.phase = [], "turn"

    def place_and_complete(self):
        brewing = self.desk["brewing"]
        for colour in BASE if self.rules["auto_place"] else "":
            held = self.desk["held"].count(colour)
            needs = [
                tile["needs"].count(colour)
                if tile and colour not in tile.get("green_layers", "")
                else 0
                for tile in brewing
            ]
            for burner in (0, 1):
                for _ in range(min(needs[burner], held - needs[1 - burner])):
                    self.put(colour, burner, colour)
        for burner, tile in enumerate(brewing):
            if tile and not tile["needs"]:
                self.desk["completed"].append(tile["tile"])
                self.give_back(tile["holds"])
                brewing[burner] = None

    def take_tokens(self):
        kinds, used, earned = self.kinds(self.desk), *self.sets[self.seat].values()
        sets = self.rules["skills"] == "sets"
        for kind in KINDS:
            if (kinds - used)[kind] >= 3 and kind not in earned:
                earned.append(kind)
                used[kind] += 3 * sets
        while len(spare := kinds - used) >= 5 and (sets or "five" not in earned):
            earned.append("five")
            if sets:
                used.update(sorted(spare, key=lambda kind: (spare[kind], KINDS.index(kind)))[:5])
        if self.players > 4 and kinds.total() >= 10 and "ten" not in earned:
            earned.append("ten")
        self.countdown = max(0, self.countdown - (len(earned) - self.desk["skills"]))
        self.desk["skills"] = len(earned)

    def finish_turn(self):
        self.take_tokens()
        if self.players > 4 and self.in_dispenser(1) >= 2 * self.in_dispenser(0):
            self.tracks, self.other, self.falling = self.other, self.tracks, self.falling[::-1]
        self.phase, self.picked, self.helped = "turn", False, False
        if self.seat < self.players - 1:
            self.seat += 1
        elif self.countdown == 0 or not any(self.stacks):
            self.tied, self.waiting, self.hauls = (
                range(self.players),
                [],
                dict(enumerate(self.scores)),
            )
            self.next_tiebreak()
        elif self.round == self.rules["max_rounds"]:
            self.phase = "over"
        else:
            self.seat, self.round = 0, self.round + 1

    def next_tiebreak(self):
        if not (self.waiting and self.in_dispenser(0)):
            self.tied = [s for s in self.tied if self.hauls.get(s, 0) == max(self.hauls.values())]
            self.waiting, self.hauls = list(self.tied), {}
        if len(self.tied) > 1 and self.in_dispenser(0):
            self.phase, self.seat = "tiebreak", self.waiting.pop(0)
        else:
            self.phase, self.winners = "over", self.tied

    def land(self, position):
        """Accept the engine's tracks if they are ours with just the returned marbles on top."""
        theirs, landed = [position["tracks"], position.get("other_tracks", [""] * 5)], ""
        for ours, tracks, falling in zip(
            (self.tracks, self.other), theirs, self.falling, strict=True
        ):
            assert all(b.startswith(a) and len(b) <= 16 for a, b in zip(ours, tracks, strict=True))
            on_top = "".join(b[len(a) :] for a, b in zip(ours, tracks, strict=True))
            assert len(on_top) == len(falling)
            landed += on_top
        assert sorted(landed) == sorted(self.falling[0] + self.falling[1])
        (self.tracks, self.other), self.falling = map(list, theirs), [[], []]
