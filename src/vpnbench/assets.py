"""Where the config templates and ready plans are, in a checkout or in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parents[1]


def vpn_folders() -> list[str]:
    return sorted(recipe.parent.name for recipe in ASSETS.glob("*/Dockerfile"))
