"""Running steps that must not stop one another, such as storing a result and publishing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from driftmon.errors import DriftmonError, TransientError


@dataclass(frozen=True)
class Attempt:
    """Each `with attempt():` block notes an error in `failed`, in place of raising it."""

    failed: list[DriftmonError] = field(default_factory=list)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        try:
            yield
        except DriftmonError as error:
            self.failed.append(error)


@contextmanager
def deferred_failures() -> Iterator[Attempt]:
    """Yield `attempt`. An error in a `with attempt():` block ends only that block, and is raised when this one ends.

    Several errors are raised as one, which is transient if any of them is, so that Airflow retries what it can.
    """
    attempt = Attempt()
    with attempt():
        yield attempt
    if failures := attempt.failed:
        kind = TransientError if any(isinstance(error, TransientError) for error in failures) else type(failures[0])
        lines = (line for error in failures for line in str(error).split("\n"))
        raise kind("\n".join(dict.fromkeys(lines)))
