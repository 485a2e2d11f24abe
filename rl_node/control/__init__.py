"""The contract from sensor to motor: kinematics, observation, action and limits."""

from rl_node.control.arm import Arm
from rl_node.control.contract import Contract, Needs
from rl_node.control.controller import Controller
from rl_node.control.messages import Command, Observation, State

__all__ = ["Arm", "Command", "Contract", "Controller", "Needs", "Observation", "State"]
