"""`report`: from groups of runs to learning curves and tables."""

import copy
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from potion_env.utils.files import FilePath, read_json, replace_together

from .. import tables
from ..extras import needs_extra
from ..figures import figure_files
from ..outputs import claim_folder
from . import layout
from .groups import Groups, read_groups
from .summary import summarise

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_FILES = "report.md", "scores.csv", "comparisons.csv", "curves.png", "curves.pdf", "report.json"


def _is_report(path: Path) -> bool:
    try:
        saved = read_json(path, 256)
    except (FileNotFoundError, ValueError):
        return False
    return isinstance(saved, dict) and {"format", "groups", "comparisons"} <= saved.keys()


class Report:
    """What `report` returns. Print it, or read it with these methods.

    Attributes:
        notes: what is amiss with the groups, such as a missing curve. Printing shows them.
    """

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary
        self.notes: list[str] = list(summary["notes"])

    def to_dict(self) -> dict[str, Any]:
        """All the figures and the points of the curves, as JSON values."""
        return copy.deepcopy(self._summary)

    def to_markdown(self) -> str:
        """The tables, their method and the notes."""
        return layout.as_text(self._summary, tables.markdown, tables.escaped)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each group and metric."""
        with needs_extra("data"):
            import pandas as pd  # noqa: PLC0415
        return pd.DataFrame(layout.score_records(self._summary))

    def plot(self) -> "Figure":
        """The learning curves against steps and CPU time, with bands across seeds."""
        return layout.curves_figure(self._summary)

    def save(self, out: FilePath) -> None:
        """Write the figure and the tables into a folder, in place of any earlier report."""
        folder, figure = Path(out).expanduser(), self.plot()
        if folder.is_file():
            raise FileExistsError(f"{folder} is a file: a report is written into a folder")
        taken = [name for name in _FILES if (folder / name).exists()]
        if taken and not _is_report(folder / "report.json"):
            raise FileExistsError(f"a report would overwrite {folder / taken[0]}: choose another")
        pairs = layout.comparison_records(self._summary)
        files = {
            "report.json": f"{json.dumps(self._summary, indent=1)}\n".encode(),
            "report.md": f"{self.to_markdown()}\n".encode(),
            "scores.csv": tables.as_csv(layout.score_records(self._summary)),
            "comparisons.csv": tables.as_csv(pairs) if pairs else None,
            **figure_files(figure, "curves"),
        }
        with claim_folder(folder):
            replace_together(folder, files)

    def __repr__(self) -> str:
        return layout.as_text(self._summary, tables.aligned, tables.plain)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


def report(
    groups: Groups, *, out: FilePath | None = None, metrics: str | Sequence[str] | None = None
) -> Report:
    """Compare groups of training runs across their seeds.

    It is refused if the runs of a group share a seed, or differ in their rules, their code, or a
    setting other than `init`, `data`, the hardware and the games for rating; or if runs were rated
    on different games. A run is rated on the first of its rules. While a group is unfinished, all
    its runs count only as far as its slowest has got.

    Args:
        groups: folders, each a run or a folder of runs; as a list, or as a dict by name. A dict may
            also give a list of folders for a group.
        out: a folder to save the figure and the tables in.
        metrics: columns of `progress.csv`. By default, the win rates against all the anchors that
            the runs share, but for `random`.
    """
    wanted = [metrics] if isinstance(metrics, str) else metrics
    made = Report(summarise(read_groups(groups), wanted))
    if out is not None:
        made.save(out)
    return made
