"""A report's page, and how a notebook shows it."""

import html


class Report:
    """The page of `deepnet report`. A notebook shows it inline."""

    def __init__(self, page: str, figure: str = "") -> None:
        self.html = page
        """The whole page, which works offline."""
        self._figure = figure

    def figure(self, name: str) -> "Report":
        """Shows only this figure, such as "probe-grad_norm". An inline report gives the name under each figure."""
        return Report(self.html, name)

    def __repr__(self) -> str:
        return f"<deepnet report{f', figure {self._figure}' if self._figure else ''}; a notebook draws it>"

    def _repr_html_(self) -> str:
        # The page's script reads data-figure, and sets the height.
        return (
            f'<iframe title="deepnet report" data-figure="{html.escape(self._figure)}" '
            f'style="width: 100%; height: 480px; border: 0" srcdoc="{html.escape(self.html)}"></iframe>'
        )
