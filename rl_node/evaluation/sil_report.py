"""What simulation in the loop found, for people and for CI."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from rl_node.control import State


@dataclass(frozen=True)
class Attempt:
    goal: np.ndarray
    result: str
    reason: str
    seconds: float = 0.0
    violations: dict[str, int] = field(default_factory=dict)
    intervals: np.ndarray = field(default_factory=lambda: np.zeros(0))  # s between commands
    states: list[State] = field(default_factory=list)


@dataclass(frozen=True)
class SilReport:
    attempts: list[Attempt]
    period: float
    threshold: float

    @property
    def reached(self) -> int:
        return sum(attempt.result == "reached" for attempt in self.attempts)

    @property
    def violations(self) -> Counter[str]:
        return sum((Counter(attempt.violations) for attempt in self.attempts), Counter())

    @property
    def enough(self) -> bool:
        return self.reached / len(self.attempts) >= self.threshold

    @property
    def passed(self) -> bool:
        return self.enough and not self.violations

    def summary(self) -> dict[str, Any]:
        intervals = np.concatenate([attempt.intervals for attempt in self.attempts])
        timed = bool(len(intervals))
        return {
            "goals": len(self.attempts),
            "reached": self.reached,
            "success_rate": self.reached / len(self.attempts),
            "passed": self.passed,
            "limit_violations": sum(self.violations.values()),
            "seconds_a_goal": round(float(np.mean([attempt.seconds for attempt in self.attempts])), 2),
            "rate_hz": round(1 / intervals.mean(), 2) if timed else None,
            "period_error_p99_ms": round(1e3 * np.quantile(np.abs(intervals - self.period), 0.99), 2)
            if timed
            else None,
        }

    def __str__(self) -> str:
        facts = self.summary()
        misses = Counter(f"{a.result}: {a.reason}" for a in self.attempts if a.result != "reached")
        lines = [
            f"reached {self.reached} of {facts['goals']} goals ({facts['success_rate']:.0%}), "
            f"in {facts['seconds_a_goal']} s each",
            *(f"  {count} {miss}" for miss, count in misses.items()),
            f"limit violations: {dict(self.violations) or 0}",
            f"commands: {facts['rate_hz']} Hz, 99% within {facts['period_error_p99_ms']} ms of their period",
        ]
        return "\n".join(lines)

    def write_junit(self, path: Path) -> None:
        """Two tests decide, as they do the exit status. The goals are listed in the first one's output."""
        failures = {
            "success rate": None if self.enough else f"reached {self.reached} of {len(self.attempts)} goals",
            "limits": f"commands outside the limits: {dict(self.violations)}" if self.violations else None,
        }
        failed = str(sum(map(bool, failures.values())))
        suite = ElementTree.Element("testsuite", name="rl_node sil", tests="2", failures=failed, errors="0")
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in self.summary().items():
            ElementTree.SubElement(properties, "property", name=name, value=str(value))
        for name, failure in failures.items():
            case = ElementTree.SubElement(suite, "testcase", classname="rl_node.sil", name=name)
            if failure:
                ElementTree.SubElement(case, "failure", message=failure)
        lines = (f"{a.goal.round(3).tolist()} {a.result} {a.reason}".strip() for a in self.attempts)
        ElementTree.SubElement(suite[1], "system-out").text = "\n".join(lines)
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(suite).write(path, encoding="utf-8", xml_declaration=True)
