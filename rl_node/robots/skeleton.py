"""What PyBullet reads in a URDF: the chain of joints to the tool, and their limits."""

import copy
import math
import re
import tempfile
from contextlib import closing
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from rl_node.control import poses
from rl_node.control.arm import Chain
from rl_node.errors import Refused
from rl_node.logs import redirected
from rl_node.robots.bullet import Bullet

# PyBullet would give a link that is only a frame a mass of 1 kg.
NO_MASS = '<inertial><mass value="1e-4"/><inertia ixx="1e-8" iyy="1e-8" izz="1e-8" ixy="0" ixz="0" iyz="0"/></inertial>'


@dataclass(frozen=True)
class Skeleton:
    joints: list[str]
    base_frame: str
    base_pose: np.ndarray  # in the URDF's root link
    chain: Chain  # in the base frame
    low: list[float]
    high: list[float]
    speed: list[float]  # infinite where the URDF gives none


def _require_tree(robot: ElementTree.Element) -> None:
    """PyBullet crashes on links that form anything else."""
    links, parents = [link.get("name") for link in robot.findall("link")], dict[str | None, ElementTree.Element]()
    for joint in robot.findall("joint"):
        parent, child = (next((end.get("link") for end in joint.findall(tag)), None) for tag in ("parent", "child"))
        if missing := [name for name in (parent, child) if name not in links]:
            raise Refused(f"joint {joint.get('name')} names the link {missing[0]}, which does not exist")
        if parents.setdefault(child, joint) is not joint:
            raise Refused(f"link {child} is the child of {parents[child].get('name')}, and of {joint.get('name')} too")
    if len(roots := [name for name in links if name not in parents]) != 1:
        raise Refused(f"a URDF has one link that no joint carries, but this has {len(roots)}: {roots}")
    try:
        TopologicalSorter(
            {child: [end.get("link") for end in j.findall("parent")] for child, j in parents.items()}
        ).prepare()
    except CycleError as loop:
        raise Refused(f"the links {loop.args[1]} form a loop") from None


def load_urdf(bullet: Bullet, robot: ElementTree.Element, pose: np.ndarray = poses.IDENTITY) -> int:
    _require_tree(robot)
    for link in robot.findall("link"):
        if link.find("inertial") is None:
            link.append(ElementTree.fromstring(NO_MASS))
    with tempfile.TemporaryDirectory() as folder:
        path, said = Path(folder, "arm.urdf"), Path(folder, "said")
        ElementTree.indent(robot)  # PyBullet breaks lines of more than 8 KiB wherever they reach that
        ElementTree.ElementTree(robot).write(path)
        try:
            with said.open("wb") as output, redirected(output.fileno(), 1, 2):
                return bullet.loadURDF(str(path), pose[:3], pose[3:], useFixedBase=True)
        except bullet.error:
            words = re.sub(r"b3\w+\[.*?\]:", " ", said.read_text(errors="replace")).split()
            raise Refused(f"PyBullet cannot load the URDF: {' '.join(words)[-400:]}") from None


def read_skeleton(
    robot: ElementTree.Element, joints: list[str] | None, base_frame: str | None, tool_link: str | None = None
) -> Skeleton:
    """Without `joints`, all that move the tool. If the base frame is no link, the first joint's parent stands in."""
    robot = copy.deepcopy(robot)
    for link in robot.findall("link"):
        link[:] = []  # shapes and masses play no part, and may name files that are not here
    with closing(Bullet()) as bullet:
        body = load_urdf(bullet, robot)
        by_joint, by_link = bullet.joint_indices(body), bullet.link_indices(body)
        if missing := [name for name in joints or () if name not in by_joint]:
            raise Refused(f"the URDF has no joint {missing[0]}; it has {', '.join(by_joint)}")
        if tool_link and tool_link not in by_link:
            raise Refused(f"the URDF has no link {tool_link}; it has {', '.join(by_link)}")
        tool = by_link[tool_link] if tool_link else by_joint[(joints or [""])[-1]]
        infos = _joints_to(bullet, body, tool, joints)
        parent = next(name for name, index in by_link.items() if index == infos[0][16])
        base = _pose(bullet, body, by_link.get(base_frame or parent, infos[0][16]))
        placed = [base, *(_pose(bullet, body, link) for link in (*(info[0] for info in infos), tool))]
    frames = np.array([poses.matrix(pose) for pose in placed])
    *origins, last = (np.linalg.inv(frames[:-1]) @ frames[1:]).reshape(-1, 16).round(6).tolist()
    ranges = [info[8:10] if info[8] < info[9] else (-math.tau, math.tau) for info in infos]  # a continuous joint
    return Skeleton(
        joints=[info[1].decode() for info in infos],
        base_frame=base_frame or parent,
        base_pose=base,
        chain=Chain(origins=origins, axes=[list(info[13]) for info in infos], tool=last),
        low=[low for low, _ in ranges],
        high=[high for _, high in ranges],
        speed=[info[11] or math.inf for info in infos],
    )


def _joints_to(bullet: Bullet, body: int, link: int, named: list[str] | None) -> list[tuple]:
    """PyBullet's facts on the joints that carry a link, base first."""
    carrying: dict[str, tuple] = {}
    while link >= 0:
        info = bullet.getJointInfo(body, link)
        carrying, link = {info[1].decode(): info} | carrying, info[16]
    moving = [name for name, info in carrying.items() if info[2] != bullet.JOINT_FIXED]
    if other := [name for name in named or moving if name in carrying and carrying[name][2] != bullet.JOINT_REVOLUTE]:
        raise Refused(f"joint {other[0]} of the URDF is not revolute")
    if not moving or (named and [name for name in moving if name in named] != named):
        raise Refused(f"the joints from the base to the tool's link are {moving}, not {named or 'an arm'}")
    return [carrying[name] for name in named or moving]


def _pose(bullet: Bullet, body: int, link: int) -> np.ndarray:
    if link < 0:
        return poses.IDENTITY
    return poses.normalised(np.concatenate(bullet.getLinkState(body, link, computeForwardKinematics=True)[4:6]))
