"""Times other libraries as `towpath bench` times itself: bursts of calls and one wait, on the wall clock."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

SAMPLE_SECONDS = 3e-3
MAX_BURST = 1000
SAMPLES = 5
LONG_CALL_SECONDS = 0.01
VERY_LONG_CALL_SECONDS = 0.05
ENDLESS_CALL_SECONDS = 1.0  # a second try would differ by a few percent


def time_action(action: Callable[[], object], wait: Callable[[], object], compiles: bool) -> float:
    """The seconds that one call takes, up to the completion of its work. Compiling is left out."""

    def sample(burst: int) -> float:
        start = time.perf_counter()
        for _ in range(burst):
            action()
        wait()
        return (time.perf_counter() - start) / burst

    warm_up = sample(1)
    seconds = sample(1) if compiles or warm_up < ENDLESS_CALL_SECONDS else warm_up
    if seconds > VERY_LONG_CALL_SECONDS:
        return min(warm_up, seconds)
    burst = min(int(SAMPLE_SECONDS / seconds) + 1, MAX_BURST)
    return statistics.median(sample(burst) for _ in range(3 if seconds > LONG_CALL_SECONDS else SAMPLES))


class Target(NamedTuple):
    what: str
    figure: float
    limit: float
    is_upper: bool = False  # the figure must stay below the limit


def print_targets(rows: Iterable[tuple[str, float, float, bool]]) -> bool:
    """Prints each figure beside its target as it comes, and gives whether all were met."""
    all_met = True
    for what, figure, limit, is_upper in rows:
        met = figure <= limit if is_upper else figure >= limit
        print(f"{what}: {figure:.2f}, which {'meets' if met else 'misses'} {limit}", flush=True)
        all_met &= met
    return all_met
