"""Reads an arm from its YAML file and its URDF. PyBullet does the parsing."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet_data
import yaml
from pydantic import Field

from rl_node.config.layers import parse
from rl_node.config.section import Vector
from rl_node.config.shipped import ARMS, locate, shipped
from rl_node.config.yaml_file import read_yaml
from rl_node.control.arm import Arm, ArmFacts, Chain, Gripper
from rl_node.errors import Refused
from rl_node.robots.bullet import Bullet, silenced

BUNDLED = "pybullet_data://"


class ArmFile(ArmFacts):
    urdf: str  # relative to the YAML file
    tool_link: str
    tool_offset: Vector = Field([0.0, 0.0, 0.0])  # m, in that link's frame


def is_shipped(name: str) -> bool:
    return name.lower() in shipped(ARMS)


class Description:
    def __init__(self, name: str) -> None:
        self.path = locate(name, ARMS, "robot.name")
        keys = [*ArmFile.model_fields.keys() - {"gripper"}, *(f"gripper.{key}" for key in Gripper.model_fields)]
        values = read_yaml(self.path)
        try:
            self.file = parse(ArmFile, values, keys)
        except Refused as error:
            raise Refused(f"{self.path}: {error}") from None
        bundled = self.file.urdf.startswith(BUNDLED)
        folder = Path(pybullet_data.getDataPath()) if bundled else self.path.parent
        self._urdf = folder / self.file.urdf.removeprefix(BUNDLED)

    def arm(self) -> Arm:
        chain = chain_of(self._tree(), self.file.joints, self.file.tool_link, self.file.tool_offset)
        return Arm(**self.file.model_dump(include=set(ArmFacts.model_fields)), chain=chain)

    def load(self, bullet: Bullet, rod_length: float) -> int:
        """Add the arm to a world, with a rod of that length (m) on its tool."""
        robot = self._tree()
        for mesh in robot.iter("mesh"):
            mesh.set("filename", str(self._mesh_path(mesh).resolve()))
        if rod_length:
            robot.extend(_rod(self.file, rod_length))
        return load_urdf(bullet, robot)

    def copy_to(self, path: Path) -> None:
        """Write a YAML file at `path` that describes the same arm, with all that it refers to beside it."""
        values = self.file.model_dump(exclude_none=True)
        path.parent.mkdir(exist_ok=True)
        if not self.file.urdf.startswith(BUNDLED):
            robot, copies = self._tree(), dict[Path, str]()
            for mesh in robot.iter("mesh"):
                source = self._mesh_path(mesh)
                mesh.set("filename", copies.setdefault(source, f"{len(copies)}-{source.name}"))
            for source, name in copies.items():
                shutil.copyfile(source, path.parent / name)
            values["urdf"] = path.with_suffix(".urdf").name
            ElementTree.ElementTree(robot).write(path.with_suffix(".urdf"))
        path.write_text(yaml.safe_dump(values, sort_keys=False, default_flow_style=None))

    def _tree(self) -> ElementTree.Element:
        try:
            return ElementTree.parse(self._urdf).getroot()
        except (OSError, ElementTree.ParseError) as error:
            raise Refused(f"{self.path}: cannot read its URDF {self._urdf}: {error}") from None

    def _mesh_path(self, mesh: ElementTree.Element) -> Path:
        path = self._urdf.parent / mesh.get("filename", "").removeprefix("package://").removeprefix("file://")
        if not path.is_file():
            raise Refused(f"{self._urdf}: the mesh {mesh.get('filename')} is not at {path}")
        return path


def load_urdf(bullet: Bullet, robot: ElementTree.Element) -> int:
    with tempfile.TemporaryDirectory() as folder, silenced():
        path = Path(folder, "arm.urdf")
        ElementTree.ElementTree(robot).write(path)
        try:
            return bullet.loadURDF(str(path), useFixedBase=True)
        except bullet.error:
            raise Refused(f"PyBullet cannot load the URDF of robot {robot.get('name')!r}") from None


def chain_of(robot: ElementTree.Element, joints: list[str], tool_link: str | None, tool_offset: list[float]) -> Chain:
    """The chain through `joints` of a URDF, in the frame of the link that the first joint is mounted on."""
    for link in robot.iter("link"):
        link[:] = []  # shapes and masses play no part, and may name files that are not here
    with closing(Bullet()) as bullet:
        body = load_urdf(bullet, robot)
        by_joint, by_link = bullet.joint_indices(body), bullet.link_indices(body)
        if missing := [name for name in joints if name not in by_joint]:
            raise Refused(f"the URDF has no joint {missing[0]}; it has {', '.join(by_joint)}")
        if tool_link and tool_link not in by_link:
            raise Refused(f"the URDF has no link {tool_link}; it has {', '.join(by_link)}")
        infos = [bullet.getJointInfo(body, by_joint[name]) for name in joints]
        if other := [info[1].decode() for info in infos if info[2] != bullet.JOINT_REVOLUTE]:
            raise Refused(f"joint {other[0]} of the URDF is not revolute")
        links = [infos[0][16], *(info[0] for info in infos), by_link[tool_link] if tool_link else infos[-1][0]]
        poses = np.array([_pose(bullet, body, link) for link in links])
    poses[-1, :3, 3] += poses[-1, :3, :3] @ tool_offset
    *origins, tool = (np.linalg.inv(poses[:-1]) @ poses[1:]).reshape(-1, 16).round(6).tolist()
    return Chain(origins=origins, axes=[list(info[13]) for info in infos], tool=tool)


def _pose(bullet: Bullet, body: int, link: int) -> np.ndarray:
    pose = np.eye(4)
    if link >= 0:
        pose[:3, 3], quaternion = bullet.getLinkState(body, link, computeForwardKinematics=True)[4:6]
        pose[:3, :3] = np.reshape(bullet.getMatrixFromQuaternion(quaternion), (3, 3))
    return pose


def _rod(arm: ArmFile, length: float) -> ElementTree.Element:
    shape = f'<origin xyz="0 0 {length / 2}"/><geometry><cylinder radius="0.01" length="{length}"/></geometry>'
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
