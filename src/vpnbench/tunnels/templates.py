"""Config files from the templates in each VPN's folder."""

from collections.abc import Mapping

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from vpnbench.assets import ASSETS

# Only numbers, addresses and names made by vpnbench reach a template, so nothing needs escaping.
_TEMPLATES = Environment(
    loader=FileSystemLoader(ASSETS), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
)


def render(template: str, values: Mapping[str, object]) -> str:
    return _TEMPLATES.get_template(template).render(values)
