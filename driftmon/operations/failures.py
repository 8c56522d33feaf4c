"""Running steps that must not stop one another, such as storing a result and publishing it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from driftmon.errors import DriftmonError, TransientError

Attempt = Callable[[], AbstractContextManager[None]]


@contextmanager
def deferred_failures() -> Iterator[Attempt]:
    """Yield `attempt`. An error in a `with attempt():` block ends only that block, and is raised when this one ends.

    Several errors are raised as one, which is transient if any of them is, so that Airflow retries what it can.
    """
    failures: list[DriftmonError] = []

    @contextmanager
    def attempt() -> Iterator[None]:
        try:
            yield
        except DriftmonError as error:
            failures.append(error)

    with attempt():
        yield attempt
    if failures:
        kind = TransientError if any(isinstance(error, TransientError) for error in failures) else type(failures[0])
        lines = (line for error in failures for line in str(error).split("\n"))
        raise kind("\n".join(dict.fromkeys(lines)))
