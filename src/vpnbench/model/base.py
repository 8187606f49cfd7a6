"""The base classes of what runs store."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    model_validator,
)

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


class Spec(BaseModel):
    """Part of a plan. It holds to no rules, so that any stored plan opens: `config` checks users' input."""

    model_config = ConfigDict(frozen=True)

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
        return cls.with_defaults(given) if isinstance(given, Mapping) else given


class OpenSpec(Spec):
    """It also has the keys that its VPN or its workload declares. A key that is null is not set."""

    model_config = ConfigDict(extra="allow")

    def get(self, key: str) -> Any:
        return (self.model_extra or {}).get(key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._set_keys() == other._set_keys()

    def __hash__(self) -> int:
        return hash(str(self.__dict__))

    def _set_keys(self) -> dict[str, Any]:
        return {key: value for key, value in self if value is not None}


class Record(BaseModel):
    """Something that a run observed. An alias is a field's name in the stored format."""

    model_config = ConfigDict(allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)


def explain(error: ValidationError) -> tuple[tuple[str | int, ...], str]:
    """Give the place and the cause of the first fault; later ones often follow from it."""
    fault = error.errors()[0]
    cause = fault["msg"]
    if fault["type"] == "value_error":
        return fault["loc"], cause.removeprefix("Value error, ")
    if fault["type"] == "missing":
        return fault["loc"], "this key is required"
    return fault["loc"], f"{cause.replace('Input should', 'should')}, not {fault['input']!r}"


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """In the order of their first items."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
