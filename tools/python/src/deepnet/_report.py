"""A report's page, and how a notebook shows it."""

import html
import os
from collections.abc import Callable


class Report:
    """The page of `deepnet report`. A notebook shows it inline."""

    def __init__(self, page: str, write: Callable[[dict[str, object]], object], figure: str = "") -> None:
        self.html = page
        """The whole page, which works offline."""
        self._write = write
        self._figure = figure

    def figure(self, name: str) -> "Report":
        """Shows only this figure, such as "probe-grad_norm". An inline report gives the name under each figure."""
        return Report(self.html, self._write, name)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool | None = None) -> None:
        """Writes the page as .html, or one figure as .svg or .pdf: the one that was chosen, or else the first."""
        self._write({"output": path, "figure": self._figure or None, "overwrite": overwrite})

    def __repr__(self) -> str:
        return f"<deepnet report{f', figure {self._figure}' if self._figure else ''}; a notebook draws it>"

    def _repr_html_(self) -> str:
        # The page's script reads data-figure, and sets the height.
        return (
            f'<iframe title="deepnet report" data-figure="{html.escape(self._figure)}" '
            f'style="width: 100%; height: 480px; border: 0" srcdoc="{html.escape(self.html)}"></iframe>'
        )
