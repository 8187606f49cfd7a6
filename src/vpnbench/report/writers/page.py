"""What every HTML page is made of. A page needs no network and no script."""

import json
from base64 import b64encode
from dataclasses import dataclass

import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined

from vpnbench import __version__
from vpnbench.report.charts.vega import Chart
from vpnbench.report.sheets.sheet import brief

_PNG_SCALE = 3


@dataclass(frozen=True)
class Picture:
    title: str
    note: str
    svg: str

    @property
    def data_uri(self) -> str:
        # As an image, a chart can run nothing and disturb nothing, whatever its labels say.
        return f"data:image/svg+xml;base64,{b64encode(self.svg.encode()).decode()}"

    def png(self) -> bytes:
        return vl_convert.svg_to_png(self.svg, scale=_PNG_SCALE)


def render(chart: Chart) -> Picture:
    svg = vl_convert.vegalite_to_svg(json.dumps(chart.spec), allowed_base_urls=[])
    return Picture(chart.title, chart.note, svg)


def fill(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["brief"] = brief
    return environment.get_template(template).render(version=__version__, **values)
