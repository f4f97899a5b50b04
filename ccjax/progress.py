"""Progress bars. They are off in library use; the commands switch them on."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
console = Console(stderr=True, quiet=True, markup=False, highlight=False)


def show_progress(on: bool = True) -> None:
    """Switch progress bars on or off for this process."""
    console.quiet = not on


def progress(items: Sequence[T], label: str) -> Iterable[T]:
    """Iterate over `items` under a bar that shows the time left."""
    return track(items, description=f"{label:<28}", console=console, disable=console.quiet)
