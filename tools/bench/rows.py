"""A row of the benchmarks: who runs the same work, and what is asked of their figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

Figures = dict[str, float]
Samples = dict[str, list[Figures]]


@dataclass(frozen=True)
class Target:
    """A bound on a figure of ours, or on its ratio to the same figure of the best of `against`.

    With neither bound, the ratio is only reported, and lower is better.
    """

    figure: str
    against: Sequence[str] = ()
    at_least: float | None = None
    at_most: float | None = None
    of: str = "bulkhead"
    in_every_round: bool = False

    def judge(self, samples: Samples) -> dict[str, Any]:
        def series(name: str) -> list[float]:
            return [figures[self.figure] for figures in samples[name]]

        values, best = series(self.of), None
        if self.against:
            choose = min if self.at_least is None else max
            best = choose(self.against, key=lambda name: median(series(name)))
            # Each ratio is of two runs in the same round, so drift in the machine cancels out.
            values = [ours / theirs for ours, theirs in zip(values, series(best))]
        middle = median(values)
        met = None
        if self.at_least is not None:
            met = (min(values) if self.in_every_round else middle) >= self.at_least
        elif self.at_most is not None:
            met = (max(values) if self.in_every_round else middle) <= self.at_most
        return {"of": self.of, "figure": self.figure, "against": best, "median": middle,
                "low": min(values), "high": max(values), "at_least": self.at_least,
                "at_most": self.at_most, "met": met}


def no_faster_than_the_work(figure: str, large: str, small: str) -> Target:
    """The cost of each unit at a large size, with a tenth allowed for noise."""
    return Target(figure, [small], at_most=1.1, of=large)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    contenders: dict[str, Callable[[], Figures]]
    targets: Sequence[Target]

    def measure(self, rounds: int) -> dict[str, Any]:
        """Runs each contender once a round, starting each round with a different one."""
        names = list(self.contenders)
        samples: Samples = {name: [] for name in names}
        for turn in range(rounds):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                samples[name].append(self.contenders[name]())
        return {
            "name": self.name,
            "title": self.title,
            "medians": {name: {figure: median(run[figure] for run in runs) for figure in runs[0]}
                        for name, runs in samples.items()},
            "targets": [target.judge(samples) for target in self.targets],
            "samples": samples,
        }
