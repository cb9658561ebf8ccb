"""Markdown tables for the studies."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Floats get one decimal; NaN, a dash."""
    cells = [
        [f"{cell:.1f}".replace("nan", "-") if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])
