"""Standard output and error that outlive their reader, as in `driftmon check --html report.html | head`."""

import io
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _DiscardingPipe(io.FileIO):
    def write(self, data: ReadableBuffer, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return memoryview(data).nbytes


def _reopened(stream: TextIO) -> TextIO:
    pipe = io.BufferedWriter(_DiscardingPipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)


def ignore_closed_pipes() -> None:
    """Discard output that nobody reads any more, so that the command finishes its work and keeps its exit status."""
    # Python sets a stream to None when the process starts without it.
    sys.stdout, sys.stderr = (stream and _reopened(stream) for stream in (sys.stdout, sys.stderr))
