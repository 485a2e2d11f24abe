"""An arm as data: what its YAML file says, and the kinematic chain that its URDF gives."""

from typing import Annotated

from pydantic import Field, PositiveFloat, model_validator

from rl_node.config.section import Box, Section, Vector

Transform = Annotated[list[float], Field(min_length=16, max_length=16)]  # 4 x 4, row by row


class Gripper(Section):
    joints: list[str] = Field(min_length=1)
    open: PositiveFloat  # m, each finger
    speed: PositiveFloat  # m/s
    force: PositiveFloat  # N


class Chain(Section):
    origins: list[Transform]  # each joint's frame in the one before it, at position 0
    axes: list[Vector]
    tool: Transform  # in the last joint's frame


class Arm(Section):
    """All that control needs, with no file behind it. A policy carries one."""

    name: str = Field(min_length=1)
    base_frame: str
    joints: list[str] = Field(min_length=6, max_length=16)  # base first
    low: list[float]  # rad
    high: list[float]  # rad
    speed: list[PositiveFloat]  # rad/s
    posture: list[float]  # rad: the preferred pose, which also fixes the tool's orientation
    link_radius: PositiveFloat  # m around each joint that stays above the table
    outline: list[Vector] = Field(default_factory=list)  # m, in the tool's frame: further points that do
    centre: list[float] = Field(min_length=2, max_length=2)  # m
    workspace: Box  # m; heights are above the table
    gripper: Gripper | None = None
    chain: Chain

    @model_validator(mode="after")
    def _one_value_a_joint(self) -> "Arm":
        for name in ("low", "high", "speed", "posture"):
            if len(getattr(self, name)) != len(self.joints):
                raise ValueError(f"{name} needs {len(self.joints)} values, one for each joint")
        return self

    def moves_like(self, other: "Arm") -> bool:
        return (self.joints, self.chain) == (other.joints, other.chain)
