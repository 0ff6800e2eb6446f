"""Checking what users write against a pydantic model, with faults as one message."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from jaxanim.errors import InputError

File = Annotated[
    str,
    Field(min_length=1, pattern=r"^[^\x00]*$"),
    BeforeValidator(lambda name: str(name) if isinstance(name, Path) else name),
    AfterValidator(lambda name: name.replace("\\", "/")),
]
"""Either kind of slash separates folders."""


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, values: object) -> object:
        if isinstance(values, dict) and (unknown := [name for name in values if name not in cls.model_fields]):
            raise ValueError(f"no field is called {unknown[0]!r}. Choose from {', '.join(cls.model_fields)}")
        return values


def _place(parts: Sequence[str | int]) -> str:
    """Entries count from 1."""
    named = (part for part in parts if isinstance(part, int) or not any(sign in part for sign in "[-"))
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in named).lstrip(".")


def parsed[Model: BaseModel](model: type[Model], values: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = {_place(fault["loc"]): fault["msg"].removeprefix("Value error, ") for fault in error.errors()[:3]}
        raise InputError(
            "; ".join(f"{place}: {fault}".lstrip(": ") for place, fault in faults.items()) + "."
        ) from error
