"""Progress bars, shown only to a person at a terminal."""

import re
import sys
from collections.abc import Iterable, Iterator

# Control codes, line breaks, marks that reverse the text, and the stand-ins for undecodable bytes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def track[T](items: Iterable[T], title: str, total: int | None = None, show: bool = True) -> Iterator[T]:
    """Yield `items`, with a bar on standard error if that is a terminal."""
    if not (show and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total, description=escape(printable(title)))


def printable(text: str) -> str:
    """Text that a terminal shows as it is: control characters and undecodable bytes become escapes."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
