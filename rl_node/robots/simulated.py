"""The arm in PyBullet. The env and `rl_sim` both drive this one model."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rl_node.config import Settings
from rl_node.control import Command, Contract, State
from rl_node.control.messages import WRENCH, telling
from rl_node.errors import Refused
from rl_node.robots.base import Start
from rl_node.robots.bullet import Bullet
from rl_node.robots.description import Description
from rl_node.robots.physics import Physics
from rl_node.robots.props import SOCKET_FRICTION, Prop, add_prop, add_table
from rl_node.robots.servo import Servo

TICK = 0.01  # s between setpoints, as in a 100 Hz controller
FAR_AWAY = [0.0, 0.0, 50.0]  # m
UPRIGHT = [0.0, 0.0, 0.0, 1.0]
COMPLIANCE = {"contactStiffness": 5e3, "contactDamping": 20.0}  # N/m and N s/m
# With PyBullet's defaults, 20 N from a heavy arm sink a light object 5 mm into the table.
FIRM_CONTACTS = {"contactERP": 0.8, "numSolverIterations": 150}
FINGER_GEAR = {"gearRatio": -1, "erp": 0.1, "maxForce": 200.0}  # N
CRUSHING = 20.0  # N
CAMERA = {"distance": 1.35, "yaw": 55.0, "pitch": -22.0}  # m and degrees


def noisy(state: State, rng: np.random.Generator, joints: float, pose: float) -> State:
    """With these deviations added to the joints (rad) and to the object's position (m)."""
    shifted = None if state.object_pose is None else state.object_pose + np.append(rng.normal(0, pose, 3), np.zeros(4))
    return replace(state, joints=rng.normal(state.joints, joints), object_pose=shifted)


class SimulatedRobot:
    waited = 0.0

    def __init__(
        self,
        contract: Contract,
        settings: Settings,
        prop: Prop | None,
        sense: Callable[[str, State], np.ndarray],
        shown: str | None = None,
    ) -> None:
        """`sense` simulates the array of that name. `shown` is a render mode; without one, no visual meshes load."""
        gui = shown == "human"
        if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise Refused("a window needs a display, and DISPLAY is not set")
        self._arm, self._sim, self._needs = contract.arm, settings.sim, contract.needs
        self._contract, self._sense = contract, sense
        self._fragile = settings.scene.object_fragile and prop == "object"
        self._friction = SOCKET_FRICTION if prop == "socket" else settings.scene.object_friction
        self._flange = np.array([0, 0, -settings.scene.tool_length, 1])  # in the tool's frame
        self._ticks = math.ceil(round(contract.period / TICK, 6))
        self.tick_seconds = contract.period / self._ticks
        self._top_speed = np.array(self._arm.speed)
        centre = contract.limits.box.mean(axis=0)
        self._look_at = [*(0.7 * centre + 0.3 * contract.mount[:3])[:2], settings.scene.table_height + 0.28]

        self.bullet = bullet = Bullet(gui)
        bullet.setGravity(0, 0, -9.81)
        bullet.setPhysicsEngineParameter(fixedTimeStep=self.tick_seconds, deterministicOverlappingPairs=1)
        if prop == "object":
            bullet.setPhysicsEngineParameter(**FIRM_CONTACTS)
        self.body = Description(settings.robot.name).load(bullet, settings.scene, looks=bool(shown))
        self.table = add_table(bullet, settings.scene, centre)
        self.object = add_prop(bullet, prop, settings.scene) if prop else None
        sphere = bullet.createVisualShape(
            bullet.GEOM_SPHERE, radius=min(settings.task.tolerance or 1, 0.025), rgbaColor=[0.1, 0.8, 0.2, 0.6]
        )
        self._marker = bullet.createMultiBody(baseVisualShapeIndex=sphere, basePosition=FAR_AWAY)
        indices = bullet.joint_indices(self.body)
        self._joints = [indices[name] for name in self._arm.joints]
        self._fingers = [indices[name] for name in self._arm.gripper.joints] if self._arm.gripper else []
        self._forces = [bullet.getJointInfo(self.body, joint)[10] or 100.0 for joint in self._joints]
        parts = [(self.body, link) for link in indices.values() if link >= self._joints[-1]]
        parts += [(self.object, -1)] if self.object is not None and prop == "object" else []
        self._masses = {part: bullet.getDynamicsInfo(*part)[0] for part in parts}
        self._wrenches = [np.zeros(6)]  # since the last state
        for link in range(-1, self._joints[0] + 1):  # the base stands on the table
            bullet.setCollisionFilterPair(self.body, self.table, link, -1, False)
        for finger in self._fingers:
            bullet.changeDynamics(self.body, finger, lateralFriction=2.0 if self._needs.grip == "action" else 0.5)
        for finger in self._fingers[1:] if self._needs.grip == "action" else ():  # or a held object drifts sideways
            axes = [1, 0, 0], [0, 0, 0], [0, 0, 0]
            gear = bullet.createConstraint(self.body, self._fingers[0], self.body, finger, bullet.JOINT_GEAR, *axes)
            bullet.changeConstraint(gear, **FINGER_GEAR)
        if WRENCH in contract.senses:  # a rigid arm would read hundreds of newtons at the lightest touch
            for link in range(self._joints[-1], len(indices)):
                bullet.changeDynamics(self.body, link, **COMPLIANCE)
        if gui:
            bullet.configureDebugVisualizer(bullet.COV_ENABLE_GUI, False)
            bullet.resetDebugVisualizerCamera(*CAMERA.values(), self._look_at)

    def reset(self, start: Start) -> State:
        self._place_arm(np.array(self._arm.posture))
        if start.object_pose is not None:
            self.place_object(np.array(FAR_AWAY + UPRIGHT))
        self.bullet.performCollisionDetection()  # forgets cached contacts, which would shape the next episode
        self._place_arm(start.joints)
        if start.object_pose is not None:
            self.place_object(start.object_pose)
        self._tick_count = 0
        self._wrenches = [np.zeros(6)]
        self._vary(start.physics)
        self._servo = Servo(start.joints, self._top_speed, self._physics.delay)
        return self.measure()

    def apply(self, command: Command) -> State:
        self.follow([(self._ticks * self.tick_seconds, command.joints)])
        if command.finger is not None:
            self.grip(command.finger)
        for _ in range(self._ticks):
            self.tick()
        return self.measure()

    def hold(self) -> None:
        """Simulated time stands still between commands."""

    def stop(self, cause: Exception) -> None:
        self.hold()

    def close(self) -> None:
        self.bullet.close()

    @property
    def time(self) -> float:
        return self._tick_count * self.tick_seconds

    def follow(self, points: list[tuple[float, np.ndarray]]) -> None:
        self._servo.command(self.time, points)

    def grip(self, position: float) -> None:
        if gripper := self._arm.gripper:
            for finger in self._fingers:
                self.bullet.setJointMotorControl2(
                    self.body,
                    finger,
                    self.bullet.POSITION_CONTROL,
                    targetPosition=min(max(position, 0.0), gripper.open),
                    positionGain=0.5,
                    force=gripper.force,
                    maxVelocity=gripper.speed,
                )

    def tick(self) -> None:
        bullet = self.bullet
        setpoint = self._servo.advance(self.time, self.tick_seconds).tolist()
        bullet.setJointMotorControlArray(
            self.body, self._joints, bullet.POSITION_CONTROL, setpoint, forces=self._forces, positionGains=self._gains
        )
        bullet.stepSimulation()
        self._tick_count += 1
        if WRENCH in self._contract.senses:
            self._wrenches.append(self._wrench())

    def measure(self) -> State:
        """The state as the sensors give it."""
        state, senses = self.state(), {}
        for name, size in self._contract.senses.items():
            value = telling(self._wrenches, self._contract.safety.max_force) if name == WRENCH else None
            senses[name] = np.asarray(self._sense(name, state) if value is None else value, float).ravel()
            if len(senses[name]) != size:
                raise Refused(f"the task's `sense` gives {len(senses[name])} values for {name}, not {size}")
        self._wrenches = self._wrenches[-1:]
        if deviation := self._physics.noise:
            state = noisy(state, self._noise, deviation, deviation)
        return replace(state, senses=senses) if senses else state

    def state(self) -> State:
        """The true state."""
        positions = [joint[0] for joint in self.bullet.getJointStates(self.body, self._joints + self._fingers)]
        joints, fingers = positions[: len(self._joints)], positions[len(self._joints) :]
        pose = None if self.object is None else np.concatenate(self.bullet.getBasePositionAndOrientation(self.object))
        return State(self.time, np.array(joints), sum(fingers) / len(fingers) if fingers else None, pose)

    def crushes(self) -> bool:
        """Whether the arm presses a fragile object against the table."""
        if not (self._fragile and self.bullet.getContactPoints(self.object, self.table)):
            return False
        return bool(sum(c[9] * c[7][2] for c in self.bullet.getContactPoints(self.body, self.object)) > CRUSHING)

    def velocities(self) -> list[float]:
        return [joint[1] for joint in self.bullet.getJointStates(self.body, self._joints)]

    def place_object(self, pose: np.ndarray) -> None:
        self.bullet.resetBasePositionAndOrientation(self.object, pose[:3], pose[3:])

    def pose_as(self, state: State) -> None:
        """Show a recorded state."""
        self._place_arm(state.joints, state.finger)
        if state.object_pose is not None:
            self.place_object(state.object_pose)

    def block(self, blocked: bool) -> None:
        """Keep the arm where it is, whatever it is told, as an obstacle would."""
        self._gains = [0.0 if blocked else self._gain] * len(self._joints)

    def show_goal(self, goal: np.ndarray) -> None:
        self.bullet.resetBasePositionAndOrientation(self._marker, goal, UPRIGHT)

    def picture(self, width: int = 480, height: int = 360) -> np.ndarray:
        view = self.bullet.computeViewMatrixFromYawPitchRoll(self._look_at, *CAMERA.values(), 0, 2)
        projection = self.bullet.computeProjectionMatrixFOV(42, width / height, 0.1, 5)
        pixels = self.bullet.getCameraImage(width, height, view, projection)[2]
        return np.asarray(pixels, np.uint8).reshape(height, width, 4)[:, :, :3].copy()

    def _vary(self, physics: Physics | None) -> None:
        self._physics = physics or Physics(motor_gain=self._sim.motor_gain, delay=self._sim.command_delay)
        self._gain = 1 - math.exp(-self._physics.motor_gain * self.tick_seconds)
        self.block(False)
        if physics:
            self._noise = np.random.default_rng(physics.seed)
            for part, mass in self._masses.items():
                self.bullet.changeDynamics(*part, mass=mass * physics.mass)
            if self.object is not None:
                self.bullet.changeDynamics(self.object, -1, lateralFriction=self._friction * physics.friction)

    def _wrench(self) -> np.ndarray:
        """What contacts beyond the last joint exert on the flange, as a sensor that knows the tool's weight reads."""
        contacts = [contact for contact in self.bullet.getContactPoints(self.body) if contact[3] >= self._joints[-1]]
        if not contacts:
            return np.zeros(6)
        tool = self._contract.kinematics.frames(self.state().joints)[-1]
        forces = np.array([np.dot([c[9], c[10], c[12]], [c[7], c[11], c[13]]) for c in contacts])
        levers = np.array([contact[5] for contact in contacts]) - tool[:3] @ self._flange
        return (np.array([forces.sum(axis=0), np.cross(levers, forces).sum(axis=0)]) @ tool[:3, :3]).ravel()

    def _place_arm(self, joints: np.ndarray, finger: float | None = None) -> None:
        if finger is None:
            finger = self._arm.gripper.open if self._arm.gripper and self._needs.grip == "action" else 0.0
        for joint, position in zip(
            self._joints + self._fingers, [*joints, *[finger] * len(self._fingers)], strict=True
        ):
            self.bullet.resetJointState(self.body, joint, position)
        self.grip(finger)
