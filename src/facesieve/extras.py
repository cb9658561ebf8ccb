"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from facesieve.errors import FacesieveError


class MissingExtraError(FacesieveError, ImportError):
    """A feature's libraries are not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports: if one fails, say which extra brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}: install facesieve with its `{extra}` extra, as in pip install '.[{extra}]'"
        ) from error
