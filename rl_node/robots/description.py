"""An arm's YAML file, together with the URDF that it points to."""

import copy
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml
from pydantic import Field, PositiveFloat

from rl_node.config.layers import flatten, parse
from rl_node.config.schema import Name, SceneSettings
from rl_node.config.section import Box, Section, Vector
from rl_node.config.shipped import ARM_COPY, ARMS, locate
from rl_node.config.yaml_file import read_yaml
from rl_node.control import poses
from rl_node.control.arm import Arm, Chain, Gripper
from rl_node.control.kinematics import Kinematics
from rl_node.errors import Refused
from rl_node.robots.bullet import Bullet
from rl_node.robots.skeleton import load_urdf, read_skeleton
from rl_node.robots.urdf import BUNDLED, locate_file, read_urdf

WORKSPACE = np.array([-0.25, -0.3, 0.01, 0.25, 0.3, 0.6])  # m, around the centre
MESH_KINDS = (".stl", ".obj", ".dae")


class ArmFile(Section):
    """What is left out comes from the URDF, or from where the posture puts the tool."""

    urdf: Name
    tool_link: Name
    posture: list[float]
    xacro_args: dict[str, Any] = Field(default_factory=dict)
    name: str | None = None
    base_frame: str | None = None
    joints: list[str] | None = None
    low: list[float] | None = None
    high: list[float] | None = None
    speed: list[PositiveFloat] | None = None
    tool_offset: Vector = Field([0.0, 0.0, 0.0])  # m, in that link's frame
    link_radius: PositiveFloat = 0.06
    outline: list[Vector] = Field(default_factory=list)
    centre: list[float] | None = Field(None, min_length=2, max_length=2)
    workspace: Box | None = None
    gripper: Gripper | None = None


def _keys(model: type[Section]) -> list[str]:
    return [*model.model_fields.keys() - {"gripper"}, *(f"gripper.{key}" for key in Gripper.model_fields)]


class Description:
    def __init__(self, name: str) -> None:
        if name.endswith(ARM_COPY) and not Path(name).exists():
            raise Refused(f"simulating this arm needs its files, and {name} is missing: name yours as robot.name")
        self.path = locate(name, ARMS, "robot.name")
        values = read_yaml(self.path, free=["xacro_args"])
        with self._blamed():
            self.file = file = parse(ArmFile, values, _keys(ArmFile))
            stored = self.path.match(ARM_COPY)
            self._robot, self._folder = read_urdf(file.urdf, self.path.absolute().parent, file.xacro_args, stored)
            self._skeleton = read_skeleton(self._robot, file.joints, file.base_frame, file.tool_link)

    def arm(self) -> Arm:
        file, skeleton = self.file, self._skeleton
        with self._blamed():
            for name in ("posture", "low", "high", "speed"):
                if len(getattr(file, name) or skeleton.joints) != len(skeleton.joints) or not file.posture:
                    raise Refused(f"{name} needs one value for each of {', '.join(skeleton.joints)}")
            known = [joint.get("name") for joint in self._robot.findall("joint")]
            if missing := [name for name in (file.gripper.joints if file.gripper else ()) if name not in known]:
                raise Refused(f"the URDF has no joint {missing[0]} for the gripper")
            tool = np.reshape(skeleton.chain.tool, (4, 4))
            tool[:3, 3] += tool[:3, :3] @ file.tool_offset
            chain = Chain(**skeleton.chain.model_dump() | {"tool": tool.ravel().round(6).tolist()})
            centre = file.centre or Kinematics(chain).tool(np.array(file.posture))[:2].round(2).tolist()
            values = file.model_dump(include=set(Arm.model_fields), exclude_none=True) | self._limits()
            derived = {"joints": skeleton.joints, "base_frame": skeleton.base_frame, "centre": centre}
            usual = {"name": self.path.stem, "workspace": (WORKSPACE + [*centre, 0] * 2).round(6).tolist()}
            return parse(Arm, flatten(usual | values | derived) | {"chain": chain}, _keys(Arm))

    def load(self, bullet: Bullet, scene: SceneSettings, looks: bool) -> int:
        """Add the arm to a world, mounted as the scene says and with its rod."""
        robot = copy.deepcopy(self._robot)
        if not looks:
            for link in robot.findall("link"):
                link[:] = [part for part in link if part.tag != "visual"]
        with self._blamed():
            for mesh, path in self._meshes(robot):
                mesh.set("filename", str(path.resolve()))
            if scene.tool_length:
                robot.extend(_rod(self.file, scene))
            root = poses.compose(poses.from_rpy(scene.mount), poses.inverse(self._skeleton.base_pose))
            return load_urdf(bullet, robot, root)

    def check_meshes(self) -> None:
        with self._blamed():
            list(self._meshes(self._robot))

    def copy_to(self, path: Path) -> None:
        """Write a YAML file at `path` that describes the same arm, with all that it refers to beside it."""
        values = {"name": self.path.stem} | self.file.model_dump(exclude_none=True, exclude={"xacro_args"})
        path.parent.mkdir(exist_ok=True)
        if not (self.file.urdf.startswith(BUNDLED) and self.file.urdf.endswith(".urdf")):
            robot, copies = copy.deepcopy(self._robot), dict[Path, str]()
            robot[:] = [part for part in robot if part.tag in ("link", "joint", "material")]  # the rest may hold paths
            for mesh, source in self._meshes(robot):
                mesh.set("filename", copies.setdefault(source, f"{len(copies)}-{source.name}"))
            for source, name in copies.items():
                shutil.copyfile(source, path.parent / name)
            values["urdf"] = path.with_suffix(".urdf").name
            ElementTree.ElementTree(robot).write(path.with_suffix(".urdf"))
        path.write_text(yaml.safe_dump(values, sort_keys=False, default_flow_style=None))

    def _limits(self) -> dict[str, list[float]]:
        """The description's, where the YAML file does not narrow them."""
        file, skeleton = self.file, self._skeleton
        low = np.maximum(skeleton.low, file.low or skeleton.low)
        high = np.minimum(skeleton.high, file.high or skeleton.high)
        speed = np.minimum(skeleton.speed, file.speed or skeleton.speed)
        for joint, room, top in zip(skeleton.joints, high - low, speed, strict=True):
            if room <= 0:
                raise Refused(f"low and high leave joint {joint} no room within the URDF's limits")
            if not np.isfinite(top):
                raise Refused(f"the URDF gives joint {joint} no velocity limit: list each joint's under `speed`")
        return {"low": low.tolist(), "high": high.tolist(), "speed": speed.tolist()}

    def _meshes(self, robot: ElementTree.Element) -> Iterator[tuple[ElementTree.Element, Path]]:
        for link in robot.findall("link"):
            for mesh in link.iter("mesh"):
                address = mesh.get("filename", "")
                path = locate_file(address, self._folder)
                if not path.is_file():
                    raise Refused(f"link {link.get('name')}: the mesh {address} is not at {path}")
                if path.suffix.lower() not in MESH_KINDS:
                    raise Refused(f"link {link.get('name')}: PyBullet reads {', '.join(MESH_KINDS)}, but not {address}")
                yield mesh, path

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            raise Refused(f"{self.path}: {error}") from None


def _rod(arm: ArmFile, scene: SceneSettings) -> ElementTree.Element:
    cylinder = f'<cylinder radius="{scene.tool_radius}" length="{scene.tool_length}"/>'
    shape = f'<origin xyz="0 0 {scene.tool_length / 2}"/><geometry>{cylinder}</geometry>'
    parts = ElementTree.fromstring(f"""<parts>
        <link name="rod">
          <inertial><mass value="0.1"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>
          <visual>{shape}<material name="rod"><color rgba="0.2 0.2 0.25 1"/></material></visual>
          <collision>{shape}</collision>
        </link>
        <joint name="rod_mount" type="fixed">
          <child link="rod"/><origin xyz="{" ".join(map(str, arm.tool_offset))}"/>
        </joint></parts>""")
    ElementTree.SubElement(parts[1], "parent", link=arm.tool_link)
    return parts
