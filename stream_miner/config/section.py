"""What every table of the configuration has in common."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]


def key(name: str, default: object, **limits: Any) -> Any:
    """A field that users know as `name`, with its default as they would write it."""
    return Field(default, alias=name, **limits)


class Section(BaseModel):
    """A field's name carries its unit; `key` gives the name that users write."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, hide_input_in_errors=True)
