"""The part of SB3's `policy_kwargs` that the trainer's gradient step can express."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from rl_node.config.section import Section

Width = Annotated[int, Field(ge=1, le=4096)]
Layers = Annotated[list[Width], Field(min_length=1, max_length=8)]
Share = Annotated[float, Field(ge=0, lt=1)]
Activation = Literal["relu", "tanh", "elu", "leakyrelu"]


class Architecture(Section):
    pi: Layers
    qf: Layers


class OptimizerKwargs(Section):
    betas: tuple[Share, Share] = (0.9, 0.999)
    eps: float = Field(default=1e-8, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)


def activation_named(name: str) -> str:
    """`nn.Tanh`, `torch.nn:Tanh` and `tanh` are one. Nothing is imported."""
    return re.split("[.:]", name)[-1].lower().replace("_", "")


class PolicyKwargs(Section):
    net_arch: Architecture
    n_critics: int = Field(2, ge=1, le=20)
    activation_fn: Activation = "relu"
    optimizer_kwargs: OptimizerKwargs = Field(default_factory=OptimizerKwargs)

    @field_validator("net_arch", mode="before")
    @classmethod
    def _for_both(cls, value: Any) -> Any:
        return {"pi": value, "qf": value} if isinstance(value, list) else value

    @field_validator("activation_fn", mode="before")
    @classmethod
    def _by_class_name(cls, value: Any) -> Any:
        return activation_named(value) if isinstance(value, str) else value


def check_policy_kwargs(given: dict[str, Any]) -> dict[str, Any]:
    if any("lstm" in key for key in given):
        raise ValueError("recurrent policies are not supported")
    try:
        PolicyKwargs.model_validate({"net_arch": [1]} | given)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = "is not supported; rl_node.SAC and rl_node.TD3 take all of SB3's keywords"
        reason = reason if fault["type"] == "extra_forbidden" else fault["msg"]
        raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {reason}") from None
    return given
