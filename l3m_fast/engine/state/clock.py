"""Tell the time from a stream's items, and move its window.

The clock is the running maximum of the median of the last nine times, so a few wild dates do not
move it. A longer run of dates that lie ahead does, since at first it looks just like the end of a
real pause. So the clock can step back: when a later item is dated well before it, the items that
the run pushed out of the window come back in. Only a time that over a hundred items have confirmed
is *settled*, and only items that are too old by the settled time are given up for good.
"""

import math

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.stream import Clock, Stream

RECENT = 9
"""Times that the median is taken over."""

WRONG_RUN = 100
"""The longest run of wrong dates that can be taken back."""

_DAY = 86400.0


@kernel
def _median(times: Vec[float]) -> float:
    """The lower median; NaN of none."""
    for at in range(len(times)):
        below = same = 0
        for other in range(len(times)):
            below += times[other] < times[at]
            same += times[other] == times[at]
        if below <= (len(times) - 1) >> 1 < below + same:
            return times[at]
    return math.nan


@kernel
def _slack(plan: Plan) -> float:
    """Times no further apart than this are only a little out of order."""
    return plan.duration / 16 if plan.duration < 16 * _DAY else _DAY


@kernel
def is_running(clock: Clock) -> bool:
    """The clock starts at the third time, as a median of fewer could be one wild date."""
    return len(clock.times) >= 3


@kernel
def _vote(clock: Clock, time: float, slack: float) -> None:
    """Items that have reached the proposed time vote for it, and earlier ones against."""
    clock.votes += 1 if time >= clock.proposed - slack else -1
    if clock.votes > WRONG_RUN:
        confirmed = clock.proposed if clock.proposed < clock.now else clock.now
        clock.settled = confirmed if confirmed > clock.settled else clock.settled
    if not 0 < clock.votes <= WRONG_RUN:
        clock.proposed, clock.votes = time, 1


@kernel
def _oldest_live(plan: Plan, stream: Stream, start: int, now: float) -> int:
    """The serial, from `start` on, at which the window begins when it is `now`.

    An item that arrived while the clock was wrongly ahead leaves with the next one that is old.
    """
    ahead = now + _slack(plan)
    for item in range(start - stream.base, len(stream.items) - plan.least):
        arrived = stream.items[item].clock
        arrived = arrived if arrived == arrived else stream.clock.origin
        if now - arrived >= plan.duration:
            start = stream.base + item + 1
        elif arrived <= ahead:
            break
    return start


@kernel
def tick(plan: Plan, stream: Stream, time: float) -> None:
    """Take in the time of the next item, and set `stream.first` and `stream.kept` for it."""
    clock, slack = stream.clock, _slack(plan)
    if not len(clock.times):
        clock.settled = clock.leapt = -math.inf
    elif len(clock.times) == RECENT:
        clock.times.drop(1)
    clock.times.append(time)
    median = _median(clock.times)
    if len(clock.times) <= 3:
        clock.origin = clock.now = median
    elif median > clock.now:
        clock.leapt = median if median > clock.now + slack else clock.leapt
        clock.now = median
    if not is_running(clock):
        return
    # Items are often a little late. That casts doubt on the clock only if it has just leapt.
    back = time if time > clock.settled else clock.settled
    if back < clock.leapt - slack or back < clock.now - 4 * slack:
        clock.now, clock.leapt, stream.first = back, -math.inf, stream.kept
    _vote(clock, time, slack)
    if plan.duration < math.inf:
        if clock.votes == 1 and clock.settled > -math.inf:
            stream.kept = _oldest_live(plan, stream, stream.kept, clock.settled)
        stream.first = _oldest_live(plan, stream, max(stream.first, stream.kept), clock.now)


@kernel
def fit_window(plan: Plan, stream: Stream) -> None:
    """Apply the plan's window to items that arrived under another."""
    stream.kept = max(stream.kept, stream.base + len(stream.items) - plan.window)
    stream.first = stream.kept
    if is_running(stream.clock) and plan.duration < math.inf:
        stream.kept = _oldest_live(plan, stream, stream.kept, stream.clock.settled)
        stream.first = _oldest_live(plan, stream, stream.kept, stream.clock.now)
