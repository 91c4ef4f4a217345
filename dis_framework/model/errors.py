"""The one error that a user's mistake raises."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a file or setting. The command line prints its message with no traceback.

    Example:
        >>> try:
        ...     disfw.read("absent.root")
        ... except disfw.InputError as error:
        ...     print(error)
        absent.root: no such file
    """


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a hint."""
    names = sorted(known)
    listing = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"unknown {what} {name!r}.{hint} Available: {listing or 'none'}")


def require(what: str, name: str, known: Collection[str]) -> None:
    """Refuse a name that is not among the known ones."""
    if name not in known:
        raise unknown(what, name, known)


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Start the message of any InputError raised inside with the file or key that it concerns."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{subject}: "):
            raise
        raise InputError(f"{subject}: {error}") from error


@contextmanager
def guarding(plugin: object) -> Iterator[None]:
    """As `about`, around a plugin's own code, which may not write into what it is handed."""
    with about(plugin):
        try:
            yield
        except ValueError as error:
            if isinstance(error, InputError) or "read-only" not in str(error):
                raise
            raise InputError(
                "it changes its input in place; make a new array, as in a = a * 2 for a *= 2"
            ) from error
