"""Whose run goes next, of all the visitors' runs in this process.

Runs of a like length share a lane, so that a short run never waits for a long one.
"""

import math
import os
import time
from collections.abc import Callable, Sequence
from functools import cache
from threading import Condition
from typing import NamedTuple

from explorer.checks import memory_size
from explorer.progress import compiling

JOBS_VARIABLE = "SPIKE_EXPLORER_JOBS"

_GRACE = 4  # times its lane's length, for which a run may keep others waiting; estimates are rough
_SMALL = 0.01  # of the memory to share: less than this is never waited for
_LOOK = 0.25  # seconds between a waiting run's looks at those that it waits for


class Lane(NamedTuple):
    seconds: float  # the longest estimate that it takes
    places: int


class Ticket:
    """A run's place. Only its queue writes to it."""

    def __init__(self, lane: int) -> None:
        self.lane = lane
        self.since: float | None = None  # when its turn came
        self.needs = 0.0  # bytes
        self.working = False  # and so holding those bytes, which it may still be after its turn has ended
        self.cancelled = False

    @property
    def has_turn(self) -> bool:
        return self.since is not None


class Queue:
    """The first lane is for light labs alone. Runs that work at once share `memory` bytes; one alone may take more."""

    def __init__(self, lanes: Sequence[Lane], memory: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._lanes, self._memory, self._clock = lanes, memory, clock
        self._tickets: list[Ticket] = []
        self._changed = Condition()

    def ticket(self, seconds: float, light: bool) -> Ticket:
        fitting = (number for number, lane in enumerate(self._lanes) if seconds <= lane.seconds and (light or number))
        return Ticket(next(fitting, len(self._lanes) - 1))

    def wait(self, ticket: Ticket) -> bool:
        """Join the queue, or stay in it, holding no memory, until the ticket's turn. False if it is cancelled."""
        with self._changed:
            if ticket not in self._tickets:
                self._tickets.append(ticket)
            ticket.working = ticket.has_turn
            self._settle()
            while not (ticket.has_turn or ticket.cancelled):
                self._changed.wait(_LOOK)
                self._settle()
            return not ticket.cancelled

    def claim(self, ticket: Ticket, size: float) -> bool:
        """Whether the run may take `size` bytes. If not, it has lost its turn but not its place."""
        with self._changed:
            if size > ticket.needs:
                ticket.needs = size
                if not self._has_room(ticket):
                    ticket.since, ticket.working = None, False
            return ticket.has_turn

    def may_go_on(self, ticket: Ticket) -> bool:
        with self._changed:
            return ticket.has_turn and not ticket.cancelled

    def cancel(self, ticket: Ticket) -> None:
        """End its wait. A run that is working keeps its turn until it leaves."""
        with self._changed:
            ticket.cancelled = True
            self._changed.notify_all()

    def leave(self, ticket: Ticket) -> None:
        with self._changed:
            self._tickets.remove(ticket)
            self._settle()

    def place(self, ticket: Ticket) -> int:
        """1 for the next in its lane, and 0 for one that is not waiting."""
        with self._changed:
            waiting = self._waiting(ticket.lane)
            return waiting.index(ticket) + 1 if ticket in waiting else 0

    def _settle(self) -> None:
        now = self._clock()
        for number, lane in enumerate(self._lanes):
            turns = [ticket for ticket in self._tickets if ticket.lane == number and ticket.has_turn]
            if compiling:  # which holds every run up, and is in no estimate
                for ticket in turns:
                    ticket.since = now
            overdue = [ticket for ticket in turns if now - (ticket.since or 0) > _GRACE * lane.seconds]
            free = lane.places - len(turns)
            for ticket in filter(self._has_room, self._waiting(number)):
                if free:
                    free -= 1
                elif overdue:
                    self._move_on(overdue.pop(0))
                else:
                    break
                ticket.since, ticket.working = now, True
                self._changed.notify_all()

    def _move_on(self, ticket: Ticket) -> None:
        """To the back of the next lane. If that has a free place, the run goes on and never knows."""
        ticket.lane, ticket.since = ticket.lane + 1, None
        self._tickets.remove(ticket)
        self._tickets.append(ticket)

    def _waiting(self, lane: int) -> list[Ticket]:
        return [each for each in self._tickets if each.lane == lane and not (each.has_turn or each.cancelled)]

    def _has_room(self, ticket: Ticket) -> bool:
        small = _SMALL * self._memory
        taken = sum(each.needs for each in self._tickets if each.working and each is not ticket and each.needs > small)
        return ticket.needs <= small or not taken or taken + ticket.needs <= self._memory


@cache
def shared_queue() -> Queue:
    jobs = os.environ.get(JOBS_VARIABLE) or "1"
    if not jobs.isdecimal() or not int(jobs):
        raise ValueError(f"{JOBS_VARIABLE} must be a whole number from 1, not {jobs!r}.")
    lanes = [Lane(0.5, 4), Lane(3, 2 * int(jobs)), Lane(30, int(jobs)), Lane(math.inf, int(jobs))]
    # Half, since a run states only its largest arrays, and uploads and results take memory too.
    return Queue(lanes, memory_size() / 2)
