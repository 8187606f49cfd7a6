"""Open whatever a user names as a source."""

from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.importing.file import open_file
from vpnbench.model.selection import Selection
from vpnbench.model.source import Source, printable
from vpnbench.store import layout
from vpnbench.store.reader import open_folder


def open_source(argument: str, selection: Selection) -> Source:
    """`NAME=PATH` names the target of a file's trials."""
    name, _, rest = argument.partition("=")
    is_named = name and rest and not Path(argument).exists()
    target, path = (name, Path(rest)) if is_named else (None, Path(argument))
    if not path.exists():
        raise RefusalError(
            f"there is no file or folder {path}.", "Name a run folder, a table, or a tool's output."
        )
    if path.name in (layout.INFO, layout.TRIALS):
        path = path.parent
    if not path.is_dir():
        return open_file(path, target and printable(target), selection)
    if target:
        raise RefusalError(
            f"{path} is a run folder, whose targets have their names.", f"Leave out `{target}=`."
        )
    return open_folder(path)
