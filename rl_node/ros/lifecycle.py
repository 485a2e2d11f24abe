"""The lifecycle node that `rl_train`, `rl_policy` and the topic env share: inactive until someone activates it."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_msgs.msg import String

from rl_node.config import Settings
from rl_node.config.yaml_file import FREE_FORM
from rl_node.errors import Interrupted
from rl_node.ros.runtime import LATCHED, RELIABLE, new_context

PATIENCE = 4.0  # s that an activation waits for its checks to pass, since discovery may be under way
RETRY = 0.05  # s


class GatedNode(LifecycleNode):
    """Its owner sets the hooks, and calls `spin` often. Everything runs in that one thread."""

    def __init__(self, name: str, settings: Settings, ros_args: Sequence[str], ending: threading.Event) -> None:
        context = new_context(ros_args)
        sim_time = [Parameter("use_sim_time", value=settings.use_sim_time)]
        super().__init__(name, context=context, parameter_overrides=sim_time)
        self.obstacles: Callable[[], list[str]] = list  # why it cannot be activated now
        self.on_start: list[Callable[[], None]] = []
        self.on_pause: Callable[[], None] = lambda: None
        self.measurements: Callable[[], dict[str, Any]] = dict
        self.active = False
        self.ending, self._autostart = ending, settings.autostart
        self._status, self._level = "", DiagnosticStatus.OK

        for key, value in settings.flat().items():
            if value is not None and key != "use_sim_time":
                shown = json.dumps(value) if key in FREE_FORM else value
                self.declare_parameter(key, shown, ParameterDescriptor(read_only=True), ignore_override=True)
        self._status_topic = self.create_publisher(String, "~/status", LATCHED)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", RELIABLE)
        self.create_timer(1.0, self._diagnose, clock=Clock(clock_type=ClockType.STEADY_TIME))
        for service in self.services:
            if service.srv_name.endswith("change_state"):
                service.callback = _declining_errors(service.callback)
        self._spinner = SingleThreadedExecutor(context=context)
        self._spinner.add_node(self)
        self.trigger_configure()
        if not self._autostart:
            path = f"{self.get_namespace().rstrip('/')}/{self.get_name()}"
            self.say(f"inactive: waiting to be activated (ros2 lifecycle set {path} activate)")

    def spin(self, seconds: float) -> None:
        """Run one callback, or wait that long for one. Raises `Interrupted` once the process is to end."""
        if self.ending.is_set():
            raise Interrupted
        self._spinner.spin_once(max(seconds, 0.0))
        if self._autostart:
            if obstacles := self.obstacles():
                self.say(f"inactive: autostart waits, because {obstacles[0]}", DiagnosticStatus.WARN)
            else:
                self.trigger_activate()

    def activate(self) -> str | None:
        """Returns why not, if it could not."""
        if not self.active:
            self.trigger_activate()
        return None if self.active else self._status

    def stop(self, cause: str) -> None:
        """Deactivate because of a fault."""
        if self.active:
            self.active = False
            self.trigger_deactivate()
            self.say(f"stopped: {cause}", DiagnosticStatus.ERROR)

    def say(self, status: str, level: bytes = DiagnosticStatus.OK) -> None:
        if status != self._status:
            self._status, self._level = status, level
            self._status_topic.publish(String(data=status))
            if level == DiagnosticStatus.OK:  # rclpy allows one severity a line
                self.get_logger().info(status)
            else:
                self.get_logger().warning(status)

    def close(self) -> None:
        if not self.context.ok():
            return
        self._spinner.shutdown()
        self.destroy_node()
        del self._state_machine  # it would keep the node on the network
        self.context.try_shutdown()

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        deadline = time.monotonic() + PATIENCE
        while (obstacles := self.obstacles()) and time.monotonic() < deadline and not self.ending.is_set():
            time.sleep(RETRY)
        if obstacles:
            self.say(f"inactive: cannot activate, because {'; '.join(obstacles)}", DiagnosticStatus.WARN)
            return TransitionCallbackReturn.FAILURE
        self._autostart = False
        if not self._guarded(*self.on_start):
            return TransitionCallbackReturn.FAILURE
        self.active = True
        self.say("active")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        was_active, self.active, self._autostart = self.active, False, False
        if self._guarded(self.on_pause) and was_active:
            self.say("inactive: deactivated")
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self._autostart = False
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_deactivate

    def _guarded(self, *hooks: Callable[[], None]) -> bool:
        """rclpy would swallow an exception in a transition."""
        try:
            for hook in hooks:
                hook()
        except Exception as error:
            self.say(f"stopped: {error!r}", DiagnosticStatus.ERROR)
            return False
        return True

    def _diagnose(self) -> None:
        values = [KeyValue(key=key, value=str(value)) for key, value in self.measurements().items()]
        message = DiagnosticArray()
        message.header.stamp = self.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(level=self._level, name=self.get_name(), message=self._status, values=values)
        ]
        self._diagnostics.publish(message)


def _declining_errors(change_state: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """rclpy raises, and so ends the node, when asked for a transition that its state does not have."""

    def serve(request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except RuntimeError:
            response.success = False
            return response

    return serve
