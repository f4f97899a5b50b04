"""Figures as text, and tables of them in the terminal."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table


def probes(value: float | None) -> str:
    """A cost, with about three digits."""
    return "–" if value is None else f"{value:.{2 - (value >= 10) - (value >= 100)}f}"


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.2%}"


def print_table(table: pd.DataFrame, title: str = "") -> None:
    """Show a table of text in the terminal."""
    shown = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for index, name in enumerate(table.columns):
        shown.add_column(str(name), justify="right" if index else "left", overflow="fold")
    for row in table.itertuples(index=False):
        shown.add_row(*map(str, row))
    Console(markup=False, highlight=False).print(shown)
