"""The one path to a real arm: it sends limited commands on time, watches the state, and stops on a fault."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from rl_node.cell import Cell
from rl_node.control import Command, Controller, State
from rl_node.control.controller import Blocked, Overloaded
from rl_node.errors import Stopped
from rl_node.robots import Late
from rl_node.ros.checks import Checks
from rl_node.ros.lifecycle import GatedNode
from rl_node.ros.motors import commands_a_period
from rl_node.ros.timing import Timing

LEAD = 0.003  # s before a command is due that its state is read, which leaves time to compute it
POLL = 0.01  # s between looks at the estop
QUICK_POLL = 0.0002  # s, while a state is awaited
STAMP_EPSILON = 1e-6  # s


class Link:
    def __init__(self, node: GatedNode, cell: Cell, controller: Controller) -> None:
        settings = cell.settings
        self.node, self.controller, self.checks = node, controller, Checks(node, cell)
        self.names, self.sensors, self.motors = self.checks.names, self.checks.sensors, self.checks.motors
        self.timing = Timing()
        self.period, self._timeout = cell.contract.period, settings.robot.state_timeout
        self._lockstep, self._dry_run = settings.ros.lockstep, settings.serve.dry_run
        self._clock: Callable[[], float] = self.sensors.now if settings.use_sim_time else time.monotonic
        self._parts = commands_a_period(settings)
        self._sent: np.ndarray | None = None  # the target that the arm has, while we command it
        self._published_at = self._sent_at = self._due = self._read_at = self._next_stamp = -math.inf
        self._stamp = 0.0  # of the state that was last handed out
        self._jumps = self._jumps_seen = self.stops = self.late_steps = 0
        node.obstacles, node.on_pause, node.measurements = self.checks.faults, self._pause, self._measurements
        if not self._dry_run:
            node.on_start.append(self.motors.connect)

    @property
    def commanding(self) -> bool:
        """Whether the arm still follows our last target. After a gap, someone else may have moved it."""
        return self._sent is not None and self._look().stamp - self._stamp <= self._timeout

    def read(self) -> State:
        """The newest state, for a command to answer. Raises `Stopped` if the arm must not move."""
        state = self._look()
        self._stamp, self._read_at, self._jumps = state.stamp, time.monotonic(), self.sensors.clock_jumps
        return state

    def take_over(self) -> State:
        """Begin from the measured position."""
        state = self.read()
        self.controller.begin(state)
        self._sent = None
        if self.sensors.tracker:
            self.sensors.tracker.await_new()
        return state

    def with_object(self, state: State) -> State:
        """That state or, if the object is hidden, the one in which it shows again. The arm rests until then."""
        if tracker := self.sensors.tracker:
            while tracker.hidden():
                state = self.step(Command(self.controller.brake()), after_command=False)
                self.controller.watch(state)
            tracker.following = True
        return state

    def step(self, command: Command, after_command: bool = True) -> State:
        """Send a command when it is due, and return the state a period later: if asked, one measured after it."""
        limiter = self.controller.limiter
        latency, origin = time.monotonic() - self._read_at, limiter.target - limiter.step
        self._wait_until(self._due)
        self._refuse_if_late()
        now, sent_stamp = self._clock(), self.sensors.now()
        if self._sent is not None and not self._lockstep:
            self.timing.note(now - self._sent_at, self.period, latency)
        start = self._due if 0 <= now - self._due < LEAD else now  # a late command moves the beat, so none bunch up
        self._sent_at, self._due = now, start + self.period
        if not self._dry_run:
            self.motors.grip(command.finger)
        for part, joints in enumerate(self._way(origin, command.joints), 1):
            self._send(joints)
            self._wait_until(start + self.period * part / self._parts - LEAD * (part == self._parts))
        if self._lockstep:
            self.node.spin(0)
            self._await_state(self._caught_up)
        elif after_command:
            self._await_state(lambda: self._look().stamp > sent_stamp)
        return self.read()

    def brake(self) -> None:
        """Come to rest within the limits. Nothing interrupts this, and it sends nothing to an arm at rest."""
        limiter = self.controller.limiter
        self._forget_old_target()
        if self._sent is None:
            return
        if not np.array_equal(limiter.target, self._sent):  # a command was worked out, and not wholly sent
            limiter.rewind()
        pause = 0.0 if self._lockstep else self.period / self._parts
        sleep_until = time.monotonic() + min(max(self._due - self._clock(), 0.0), self.period) * bool(pause)
        while limiter.moving:
            for joints in self._way(self._sent, limiter.brake()):
                time.sleep(max(sleep_until - time.monotonic(), 0.0))
                self._sent_at, sleep_until = self._clock(), time.monotonic() + pause
                self._send(joints)
            self._due = self._sent_at + pause
            try:
                if self._lockstep:
                    self._await_state(self._caught_up)
                self._stamp = self._look().stamp
            except (Stopped, Late) as cause:
                if self.sensors.estop or isinstance(cause, Overloaded):
                    limiter.rest_at(self._sent)

    def release(self) -> None:
        """Brake, and stop commanding, so that something else may take the arm."""
        self.brake()
        self._sent = None
        if self.sensors.tracker:
            self.sensors.tracker.following = False

    def stop(self, cause: Exception) -> None:
        """Hold at once, and stay inactive. A blocked arm holds where it is, so that it ceases to push."""
        self._forget_old_target()
        if self._sent is not None and self.node.active:
            with suppress(Stopped):
                self._sent = self.sensors.state().joints if isinstance(cause, Blocked) else self._sent
            self._send(self._sent)
        self._sent = None
        self.stops += self.node.active
        self.node.stop(str(cause))

    def close(self) -> None:
        self._pause()
        self.node.close()

    def _pause(self) -> None:
        self.release()
        self.motors.disconnect()
        self._next_stamp = -math.inf

    def _forget_old_target(self) -> None:
        """After a pause the arm has long been at rest, perhaps elsewhere, so even a hold could move it."""
        if time.monotonic() - self._published_at > self.period + 2 * self._timeout:
            self._sent = None

    def _way(self, origin: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
        return [target - (target - origin) * (1 - part / self._parts) for part in range(1, self._parts + 1)]

    def _send(self, joints: np.ndarray) -> None:
        if not self._dry_run:
            self.motors.move(joints, self.period)
            self._sent, self._published_at = joints, time.monotonic()
        self._next_stamp = max(self._next_stamp, self._stamp) + self.period

    def _look(self) -> State:
        self.sensors.poll()
        if self._jumps_seen != self.sensors.clock_jumps:  # give the first state of the new time a moment to come
            self._jumps_seen = self.sensors.clock_jumps
            self._due = self._next_stamp = -math.inf
            deadline = time.monotonic() + self._timeout
            while not self.sensors.complete() and time.monotonic() < deadline:
                time.sleep(QUICK_POLL)
                self.sensors.poll()
        state = self.sensors.state()
        self.controller.watch_force(state)
        if not self.node.active:
            raise Stopped("deactivated")
        return state

    def _refuse_if_late(self) -> None:
        passed = self._look().stamp - self._stamp
        jumped = self.sensors.clock_jumps != self._jumps
        if jumped or passed > self._timeout:
            self._sent = None
            self.late_steps += 1
            raise Late("the clock jumped back" if jumped else f"a step came later than {self._timeout} s")

    def _wait_until(self, moment: float) -> None:
        while not self._lockstep and (left := moment - self._clock()) > 0:
            if left > LEAD:
                self.node.spin(min(left - LEAD / 2, POLL))
            else:  # a callback now could make the command late
                time.sleep(left)
            if left > LEAD or self._clock is not time.monotonic:
                self._refuse_if_late()

    def _await_state(self, arrived: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._timeout * (1 + 3 * self._lockstep)
        while self._look() and not arrived():
            if self.sensors.clock_jumps != self._jumps:
                self._refuse_if_late()
            if time.monotonic() > deadline:
                raise Stopped(f"stale state: none was measured after the last command within {self._timeout} s")
            time.sleep(QUICK_POLL)

    def _caught_up(self) -> bool:
        """In lock-step: whether the simulator has played every command."""
        return self.sensors.oldest_stamp() > self._next_stamp - STAMP_EPSILON

    def _measurements(self) -> dict[str, Any]:
        stamp = self.sensors.oldest_stamp()
        return self.timing.summary(self.period) | {
            "state_age_ms": round(1e3 * (self.sensors.now() - stamp), 1) if stamp and not self._lockstep else None,
            "limit_hits": self.controller.limiter.hits,
            "rejected_poses": self.sensors.tracker.jumps if self.sensors.tracker else 0,
            "stops": self.stops,
            "late_steps": self.late_steps,
        }
