"""What the user gave, with the place where they gave it."""

import codecs
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from vpnbench.errors import RefusalError, unknown
from vpnbench.model.base import explain

_LARGEST_FILE = 2**20
_Value = TypeVar("_Value")


def checked(value: object, rule: Any, where: str) -> Any:
    try:
        return TypeAdapter(rule).validate_python(value)
    except ValidationError as error:
        raise RefusalError(f"{where}: {explain(error)[1]}") from None


def parsed(where: str, text: str, parse: Callable[[str], _Value]) -> _Value:
    try:
        return parse(text)
    except ValueError as error:
        raise RefusalError(f"{where}: {error}") from None


def one_of(where: str, name: str, what: str, valid: Collection[str]) -> str:
    if name not in valid:
        raise RefusalError(f"{where}: {unknown(what, name, valid)}")
    return name


@dataclass(frozen=True)
class Given:
    text: str
    source: str  # How an error names it.
    is_flag: bool = False

    def parsed(self, rule: Any) -> Any:
        return checked(self.text, rule, self.source)

    def items(self) -> list[str]:
        items = [item.strip() for item in self.text.split(",") if item.strip()]
        if not items:
            raise RefusalError(f"{self.source}: the list is empty; separate its names with commas.")
        return list(dict.fromkeys(items))


Settings = Mapping[str, Given]
# By the flags' names. One that was not given is absent or None.
Flags = Mapping[str, Any]


def read_setting(settings: Settings, name: str, rule: Any, usual: object = None) -> Any:
    return settings[name].parsed(rule) if name in settings else usual


def chosen(flag: str, text: str | None, what: str, valid: Collection[str]) -> list[str]:
    """The names in a flag's list, each one of those that are valid; none if it was not given."""
    names = [] if text is None else Given(text, flag).items()
    return [one_of(flag, name, what, valid) for name in names]


def path_of(flag: str | Path | None) -> Path | None:
    return None if flag is None else Path(flag)


def read_text(path: Path) -> str:
    """Read a settings file as any editor may have saved it."""
    with path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise RefusalError(f"{path} is over 1 MiB, which no plan or .env is.", "Check the file's name.")
    try:
        text = data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RefusalError(f"{path}, line {line}: this is not UTF-8 text.", "Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
