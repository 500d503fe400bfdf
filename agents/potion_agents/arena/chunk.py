"""Playing one chunk of a match. This is what runs on the workers."""

import contextlib
import functools
import itertools
import json
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from potion_env import Game, GameBatch, IllegalAction, Record
from potion_env.engine.api import CELLS
from potion_env.envs.player import NoMove, Player, draw_seed
from potion_env.envs.table import Table

from ..loading import warm_up
from ..models.weights import WrongVariant
from ..text.agent import COUNTS, TextAgent, directly
from ..text.caller import OutOfCalls
from .calls import Ledger, OtherReplies
from .match import Match

Columns: TypeAlias = dict[str, NDArray[Any]]
Task: TypeAlias = Callable[[Match, range], Columns]  # plays a chunk
Watcher: TypeAlias = Callable[[GameBatch, NDArray[np.int64], NDArray[np.bool_]], None]

LONGEST_CHAIN = 7
_MAX_SEATINGS = 8192  # played side by side; a large field has more on each deal


_thread_pools = functools.cache(ThreadpoolController)


def single_threaded() -> contextlib.AbstractContextManager[None]:
    """Keeps numerical libraries to one thread: a match's cores are shared out by chunk."""
    return _thread_pools().limit(limits=1)  # type: ignore[no-any-return]


class EntrantError(RuntimeError):
    """An entrant raised an exception or chose an illegal move.

    Attributes:
        entrant: its name.
        cause: what it did.
        illegal: whether that was an illegal move, and not an exception.
        path: where `record` was saved.
    """

    def __init__(self, entrant: str, cause: str, saved: dict[str, Any], illegal: bool) -> None:
        super().__init__(entrant, cause, saved, illegal)
        self.entrant, self.cause, self.illegal = entrant, cause, illegal
        self.path: Path | None = None

    @property
    def record(self) -> Record:
        """The game up to that decision. `notes["shown"]` is the position that the entrant saw."""
        return Record.from_dict(self.args[2])

    def __str__(self) -> str:
        where = f"\nThe game up to that decision is saved in {self.path}" if self.path else ""
        return f"entrant {self.entrant!r} {self.cause}{where}"


class Chunk(Table):
    """The games of one chunk: for each deal, one for each seating.

    If a deal has very many seatings, it holds only `some`, and `skipped` counts those before.
    """

    def __init__(
        self,
        match: Match,
        deals: range,
        some: list[tuple[int, ...]] | None = None,
        skipped: int = 0,
        ledger: Ledger | None = None,
    ) -> None:
        self.match, self._ledger = match, ledger
        seatings = np.array(some or list(match.seatings()))
        self.deal = match.deal_numbers(deals, slice(skipped, skipped + len(seatings)))
        self.number = np.arange(len(self.deal)) + deals.start * match.games_per_deal + skipped

        self.batch = match.start(self.deal)
        entropy = [match.seed, deals.start] + [skipped] * bool(skipped)
        super().__init__(self.batch, np.random.default_rng(entropy))
        self.seating = self.playing = np.tile(seatings, (len(deals), 1))
        self.returns = np.zeros(self.seating.shape, np.float32)  # each seat's "win" reward
        self._start = self.batch.copy()
        self._history: list[NDArray[np.int16]] = []

        entrants = len(match.entrants)
        self.players = [Player(each.fresh_agent(), self.shown_games) for each in match.entrants]
        self._seconds, self._moves = np.zeros(entrants), np.zeros(entrants, np.int64)
        agents = enumerate(player.agent for player in self.players)
        self._text_agents = {n: agent for n, agent in agents if isinstance(agent, TextAgent)}
        self._needs_call = np.zeros(len(self.batch), np.bool_)
        self._earlier_replies = self._replies()
        # By entrant, the games and the seed.
        self._last_asked: dict[int, tuple[NDArray[np.bool_], int]] = {}
        self._chains = np.zeros((*self.seating.shape, LONGEST_CHAIN + 1), np.int32)

    def _replies(self) -> NDArray[np.int64]:
        """(entrants, COUNTS) of the text agents, and 0 for the others."""
        replies = np.zeros((len(self.players), len(COUNTS)), np.int64)
        for index, agent in self._text_agents.items():
            replies[index] = [agent.counts[name] for name in COUNTS]
        return replies

    def record(self, row: int) -> Record:
        record = Record(self._start[row], self.match.record_names(self.seating[row]))
        for actions in self._history:
            if actions[row] >= 0:
                record.play(int(actions[row]))
        return record

    def _failure(
        self, index: int, row: int, cause: str, shown: Game, illegal: bool
    ) -> EntrantError:
        record, name = self.record(row), self.match.entrants[index].name
        record.notes = {"entrant": name, "failure": cause, "shown": shown.to_dict()}
        return EntrantError(name, f"in game {self.number[row]} {cause}", record.to_dict(), illegal)

    def _crash(self, index: int, row: int, shown: Game) -> EntrantError:
        """For the exception that is being handled."""
        cause = f"failed:\n{traceback.format_exc(limit=-4).rstrip()}"
        return self._failure(index, row, cause, shown, isinstance(sys.exception(), NoMove))

    def _seat(self, player: Player, row: int, seat: int) -> None:
        warm_up(player.agent, self.match.rules)  # before the timing starts
        if player.batched:
            player.sit_at_batch(seat, draw_seed(self.rng))
        else:
            player.sit(row, seat, draw_seed(self.rng))

    def _seat_players(self) -> None:
        for index, player in enumerate(self.players):
            places = np.argwhere(self.seating == index).tolist()
            for row, seat in places[:1] if player.batched else places:
                try:
                    with self.match.entrants[index].running():
                        self._seat(player, row, seat)
                except WrongVariant:
                    raise
                except (Exception, SystemExit):
                    raise self._crash(index, row, self.batch[row].determinize(0)) from None

    @contextlib.contextmanager
    def _routing_calls(self) -> Iterator[None]:
        try:
            for index, agent in self._text_agents.items():
                if self._ledger:
                    agent._route = self._ledger.route(index, self.number.tolist())
            yield
        finally:  # an agent that cannot be copied is the user's own
            for agent in self._text_agents.values():
                agent._route = directly

    def _waiting_for(self, index: int) -> contextlib.AbstractContextManager[None]:
        if self._ledger and index in self._text_agents:
            return self._ledger.budget.waiting()
        return contextlib.nullcontext()

    def _moving_now(self, unfinished: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A game that needs a call waits until all do, so that their calls are made together."""
        due = self.seating[self._rows, self.batch.current_player]
        for index, agent in self._text_agents.items():
            new = unfinished & ~self._needs_call & (due == index)
            if self.players[index].batched and new.any():
                shown = self.shown_games.show(self.batch, new, 0)
                self._needs_call[agent._rows_to_ask(shown, new)] = True
        if not (unfinished & ~self._needs_call).any():
            self._needs_call[:] = False
        return unfinished & ~self._needs_call

    def ask(self, index: int, batch: GameBatch, active: NDArray[np.bool_]) -> NDArray[np.int64]:
        player, seed, started = self.players[index], draw_seed(self.rng), time.perf_counter()
        try:
            with self.match.entrants[index].running(), self._waiting_for(index):
                actions = player.choose(batch, active, seed)
        except (WrongVariant, OutOfCalls, OtherReplies):
            raise
        except (Exception, SystemExit) as error:
            row = getattr(error, "failed_row", None) if player.batched else player.asked
            if row is None or row >= len(active) or not active[row]:
                row = self._first_failing_game(player, active, seed)
            shown = self.shown_games.show(self.batch, active, seed)
            raise self._crash(index, row, shown[row]) from None
        self._seconds[index] += time.perf_counter() - started
        self._moves[index] += np.count_nonzero(active)
        self._last_asked[index] = active, seed
        return actions

    def tell(self, index: int, batch: GameBatch, seats: NDArray[np.bool_]) -> None:
        try:
            with self.match.entrants[index].running():
                super().tell(index, batch, seats)
        except (Exception, SystemExit):
            row = int(seats.any(axis=1).argmax())
            raise self._crash(index, row, self.batch[row].determinize(0)) from None

    def _illegal_move(self, actions: NDArray[np.int64], moving: NDArray[np.bool_]) -> EntrantError:
        """The error for the first game whose action is illegal."""
        due = self.seating[self._rows, self.batch.current_player]
        for row in moving.nonzero()[0].tolist():
            try:
                self.batch[row].play(int(actions[row]))
            except IllegalAction as error:
                shown = self.shown_games.show(self.batch, *self._last_asked[due[row]])
                return self._failure(due[row], row, f"played illegally: {error}", shown[row], True)
        raise AssertionError("the batch refused actions that each game accepts")

    def _first_failing_game(self, player: Player, active: NDArray[np.bool_], seed: int) -> int:
        """The first game in which a batched agent fails when asked about it alone."""
        rows: list[int] = active.nonzero()[0].tolist()
        for row in rows:
            try:
                player.choose(self.batch, np.arange(len(active)) == row, seed)
            except (Exception, SystemExit):
                return row
        return rows[0]

    def play(self, watch: Watcher | None = None) -> None:
        """Play to the end. `watch(batch, actions, moving)` is called before each step."""
        batch, rows = self.batch, np.arange(len(self.batch))
        with single_threaded(), self._routing_calls():
            self._seat_players()
            listens = any(player.listens for player in self.players)
            seats, moving = batch.current_player, ~batch.is_over
            while np.count_nonzero(moving):  # on small arrays, it is faster than `any`
                if self._text_agents:
                    moving = self._moving_now(moving)
                actions = self.choose(batch, moving)
                if watch:
                    watch(batch, actions, moving)
                picking = moving & (batch.phase == "turn") & (actions < CELLS)
                try:
                    self.returns += batch.play(actions, moving)
                except IllegalAction:
                    raise self._illegal_move(actions, moving) from None
                self._history.append(actions.astype(np.int16))
                self._chains[rows, seats, batch.explosions] += picking
                seats, over = batch.current_player, batch.is_over
                if listens:
                    self.tell_ends(batch, (moving & over)[:, None])
                moving = ~over

    def results(self) -> Columns:
        batch = self.batch
        kept = self.match.recorded_deals * self.match.games_per_deal
        recorded = (self.number < kept).nonzero()[0].tolist()
        return {
            "deal": self.deal,
            "turns": batch.round,
            "entrant": self.seating,
            "win": batch.win_shares,
            "score": batch.scores,
            "helps": batch.helps,
            "skills": batch.skills.astype(np.int16),
            "chains": self._chains,
            "completed": batch.completed.astype(np.uint8),
            "drunk": batch.drunk.astype(np.uint8),
            "seconds": self._seconds[None],
            "moves": self._moves[None],
            "replies": (self._replies() - self._earlier_replies)[None],
            "records": np.array(
                [json.dumps(self.record(row).to_dict()) for row in recorded], bytes
            ),
        }


def joined(parts: list[Columns]) -> Columns:
    """Chunks that release 0.1.0 saved have no "replies"."""
    keys = dict.fromkeys(key for part in parts for key in part)
    return {key: np.concatenate([part[key] for part in parts if key in part]) for key in keys}


def reply_counts(columns: Columns, entrant: int) -> dict[str, int]:
    """A text agent's calls, bad replies and random moves. Empty if it made no call."""
    totals = columns["replies"][:, entrant].sum(axis=0).tolist() if "replies" in columns else []
    return dict(zip(COUNTS, totals, strict=True)) if any(totals) else {}


def play_chunk(match: Match, deals: range, ledger: Ledger | None = None) -> Columns:
    seatings, parts = match.seatings(), []
    with contextlib.ExitStack() as stack:
        if ledger:
            stack.enter_context(ledger.budget.playing)
            stack.enter_context(ledger.failing_together())
        for skipped in range(0, match.games_per_deal, _MAX_SEATINGS):
            some = list(itertools.islice(seatings, _MAX_SEATINGS))
            chunk = Chunk(match, deals, some, skipped, ledger)
            chunk.play()
            parts.append(chunk.results())
    return joined(parts)
