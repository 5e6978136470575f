"""Self-contained HTML reports. Every piece of text is escaped, and nothing is loaded from the network."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foretrack.arrays import Array
from foretrack.files import atomic
from foretrack.output.text import cell

# Callsigns and ids end up in titles, where a dollar sign would otherwise start a formula.
matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9, "axes.grid": True, "grid.alpha": 0.25})


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: Sequence[Figure] = field(default_factory=list)
    table: pl.DataFrame | None = None


def write_report(path: Path, title: str, lead: str, sections: Sequence[Section]) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    templates.filters.update(png=_png, cell=cell)
    page = templates.get_template("report.html").render(title=title, lead=lead, sections=sections)
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8")


def figure(width: float = 11, height: float = 4) -> Figure:
    return Figure((width, height), layout="constrained")


class Map:
    """Longitude and latitude axes that are true to scale at one place, and unbroken at 180°."""

    def __init__(self, axes: Axes, latitude: float, longitude: float) -> None:
        self.axes, self._longitude = axes, longitude
        axes.set_aspect(1 / max(math.cos(math.radians(latitude)), 0.05), adjustable="datalim")
        axes.xaxis.set_major_formatter(lambda x, _: f"{(x + 180) % 360 - 180:g}°")
        axes.yaxis.set_major_formatter(lambda y, _: f"{y:g}°")

    def xy(self, table: pl.DataFrame) -> tuple[Array, Array]:
        east = (table["longitude"].to_numpy() - self._longitude + 180) % 360 - 180
        return east + self._longitude, table["latitude"].to_numpy()

    def lines(self, table: pl.DataFrame, by: Sequence[str] = ("flight_id",), **style: object) -> None:
        """Draw a line for each run of rows that agree in the columns ``by``."""
        x, y = self.xy(table)
        run = table.select(pl.struct(by).rle_id()).to_series().to_numpy()
        breaks = np.flatnonzero((np.diff(run) != 0) | (np.abs(np.diff(x)) > 180)) + 1
        self.axes.plot(np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan), **style)  # type: ignore[arg-type]


def _png(drawing: Figure) -> str:
    image = io.BytesIO()
    drawing.savefig(image, format="png", dpi=110)
    return base64.b64encode(image.getvalue()).decode()
