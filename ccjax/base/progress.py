"""Progress bars. They are off in library use; the commands switch them on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

console = Console(stderr=True, quiet=True, markup=False, highlight=False)
_shared: list[Progress] = []


def show_progress(on: bool = True) -> None:
    """Switch progress bars on or off for this process."""
    console.quiet = not on


@contextmanager
def bars() -> Iterator[Progress]:
    """One display for all the bars that start within, from any thread."""
    if _shared:
        yield _shared[0]
        return
    with Progress(console=console, disable=console.quiet, refresh_per_second=2) as display:
        _shared.append(display)
        try:
            yield display
        finally:
            _shared.clear()


def progress[T](items: Sequence[T], label: str) -> Iterator[T]:
    """Iterate over `items` under a bar that shows the time left."""
    with bars() as display:
        task = display.add_task(f"{label:<28}", total=len(items))
        for item in items:
            yield item
            display.advance(task)
