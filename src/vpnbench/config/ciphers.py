"""The request of `ciphers`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from vpnbench.config.given import Flags, Given, path_of
from vpnbench.errors import RefusalError
from vpnbench.model.units import parse_bytes
from vpnbench.procedures.cipher_timer import LARGEST_MESSAGE

_SIZES = "64,576,1400,16kB,1MB,200MB"
_Size = Annotated[int, Field(ge=1, le=LARGEST_MESSAGE), BeforeValidator(parse_bytes)]
_Repeats = Annotated[int, Field(ge=2, le=1000)]


@dataclass(frozen=True)
class CiphersRequest:
    sizes: list[int]
    files: list[str]
    repeats: int


def ciphers_request(flags: Flags) -> CiphersRequest:
    folder, sizes, repeats = path_of(flags.get("folder")), flags.get("sizes"), flags.get("repeats")
    given = [] if folder and sizes is None else Given(_SIZES if sizes is None else sizes, "--sizes").items()
    lengths = sorted({Given(size, "--sizes").parsed(_Size) for size in given})
    count = Given("5" if repeats is None else repeats, "--repeats").parsed(_Repeats)
    return CiphersRequest(lengths, _files(folder) if folder else [], count)


def _files(folder: Path) -> list[str]:
    """Links are not followed, and what is no plain file is left alone."""
    paths = (
        [folder]
        if folder.is_file()
        else [
            Path(top, name)
            for top, _, names in os.walk(folder)
            for name in names
            if not Path(top, name).is_symlink()
        ]
    )
    if not (files := sorted(str(path) for path in paths if path.is_file() and path.stat().st_size)):
        raise RefusalError(
            f"there is no file with anything in it at {folder}.", "Name a folder of files, or none."
        )
    return files
