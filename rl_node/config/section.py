"""The base of every group of settings: no unknown keys, and values as people type them."""

from contextlib import suppress
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator


def _ordered(box: list[float]) -> list[float]:
    if any(low > high for low, high in zip(box[:3], box[3:], strict=True)):
        raise ValueError("a box is x, y, z of its lowest corner, then x, y, z of its highest")
    return box


Vector = Annotated[list[float], Field(min_length=3, max_length=3)]
Pose = Annotated[list[float], Field(min_length=6, max_length=6)]  # x, y, z (m), then roll, pitch, yaw (rad)
Box = Annotated[list[float], Field(min_length=6, max_length=6), AfterValidator(_ordered)]


def _kinds(annotation: Any) -> set[Any]:
    """The outermost types that an annotation admits."""
    origin = get_origin(annotation) or annotation
    if origin in (list, dict, Literal) or not get_args(annotation):
        return {origin}
    parts = get_args(annotation)[:1] if origin is Annotated else get_args(annotation)
    return set().union(*map(_kinds, parts))


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Accept `SAC`, `1e4`, `null` and `[64, 64]` where the field's type makes the meaning plain."""
        kinds = _kinds(cls.model_fields[str(info.field_name)].annotation)
        if isinstance(value, bool) and bool not in kinds:
            raise ValueError("true and false are not valid here")
        if not isinstance(value, str):
            return value
        text = value.strip()
        if type(None) in kinds and text.lower() in ("", "~", "null", "none"):
            return None
        if list in kinds:
            return [item.strip(" '\"") for item in text.strip("[]").split(",") if item.strip()]
        if int in kinds and not text.isdigit():
            with suppress(ValueError):
                return float(text)
        return text.lower() if Literal in kinds else text
