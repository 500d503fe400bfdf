"""What all our matplotlib figures share."""

import io
from typing import TYPE_CHECKING

from .extras import needs_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    """A figure that pyplot does not know of, so it needs no display. Sizes are in inches."""
    with needs_extra("plots"):
        from matplotlib.figure import Figure  # noqa: PLC0415
    return Figure(figsize=(width, height), layout="constrained")


def label(name: str) -> str:
    """A user's name as it is. matplotlib reads $ as mathematics, and hides labels with _ first."""
    return " " * name.startswith("_") + name.replace("$", r"\$")


def mark_steps(axes: "Axes") -> None:
    """Write the x axis as 50k or 2M. In full, numbers of six digits run into each other."""
    from matplotlib.ticker import EngFormatter  # noqa: PLC0415

    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def add_legend(figure: "Figure", title: str | None = None) -> None:
    """Of the first panel's lines, above all the panels. The figure grows to hold it."""
    lines, (width, height) = figure.axes[0].get_lines(), figure.get_size_inches()
    for columns in (4, 3, 2, 1):
        legend = figure.legend(
            handles=lines, title=title, loc="outside upper center", ncols=columns, frameon=False
        )
        box = legend.get_window_extent()  # in pixels
        if box.width / figure.dpi <= width or columns == 1:
            break
        legend.remove()
    figure.set_size_inches(max(width, box.width / figure.dpi), height + box.height / figure.dpi)


def figure_files(figure: "Figure", name: str) -> dict[str, bytes]:
    """As PNG and as PDF, by file name."""
    from matplotlib import rc_context  # noqa: PLC0415

    files = {}
    for kind in ("png", "pdf"):
        # Many publishers refuse the Type 3 fonts that matplotlib writes by default.
        with rc_context({"pdf.fonttype": 42}):
            figure.savefig(drawn := io.BytesIO(), format=kind, dpi=150)
        files[f"{name}.{kind}"] = drawn.getvalue()
    return files
