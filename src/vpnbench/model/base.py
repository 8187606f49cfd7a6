"""The base classes of what users write and of what runs store."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from vpnbench.errors import unknown

_LONGEST_NAME = 80


class Spec(BaseModel):
    """Part of a plan. A key that it does not know is a mistake."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def from_text(cls, text: str) -> Mapping[str, Any]:
        """Expand the short form, where a plan gives a string in place of a table."""
        raise ValueError(f"expected a table, not {text!r}")

    @classmethod
    def with_defaults(cls, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        """Fill in what follows from other fields."""
        return fields

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = cls.from_text(given)
        if not isinstance(given, Mapping):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return cls.with_defaults(given)


class Record(BaseModel):
    """Something that a run observed."""

    model_config = ConfigDict(allow_inf_nan=False)


def _check_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise ValueError(f"a name is 1 to {_LONGEST_NAME} printable characters, not {name!r}")
    return name


Name = Annotated[str, AfterValidator(_check_name)]


def explain(error: ValidationError) -> tuple[tuple[str | int, ...], str]:
    """Give the place and the cause of the first fault; later ones often follow from it."""
    fault = error.errors()[0]
    cause = fault["msg"]
    if fault["type"] == "value_error":
        return fault["loc"], cause.removeprefix("Value error, ")
    if fault["type"] == "missing":
        return fault["loc"], "this key is required"
    if fault["type"] == "tuple_type":
        cause = "Input should be a list in [brackets]"
    return fault["loc"], f"{cause.replace('Input should', 'should')}, not {fault['input']!r}"
