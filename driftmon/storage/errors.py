"""Telling a store's refusal from its outage, and both from a damaged file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from driftmon.errors import DataError, DriftmonError, TransientError
from driftmon.storage.secrets import redact
from driftmon.storage.uris import split

# Arrow raises a plain OSError for whatever a store answers, and for a corrupt file too. Only the text tells them
# apart, and only after these words, since the path that comes before them could hold anything.
_ARROW = re.compile(r"AWS Error|google::cloud|Azure Error|HDFS|resolving region")
_ARROW_REFUSAL = re.compile(
    r"AWS Error (ACCESS_DENIED|INVALID_\w+|SIGNATURE_\w+|NO_SUCH_\w+|MISSING_\w+|\w*NOT_FOUND)"
    r"|AWS Error UNKNOWN \(HTTP status (30\d|40[0-5])\)"
    r"|Status\((PERMISSION_DENIED|UNAUTHENTICATED|NOT_FOUND|INVALID_ARGUMENT|FAILED_PRECONDITION)"
    r"|Azure Error: \[\w*\] 40[0-5]\b"
    r"|curlCode: (60|77)|SSL peer certificate"  # a certificate that is not trusted
)
_RETRIED_STATUSES = (408, 409, 412, 429)
_LONGEST_QUOTE = 600


class RefusedError(DataError):
    """A store rejected the credentials or the request. A retry cannot help."""


def store_failure(uri: str, verb: str, error: Exception) -> DriftmonError | None:
    """Describe the failure of a disk or a store, with its remedy. Return None when the failure is not the store's."""
    if isinstance(error, DriftmonError):
        return error
    failed = f"Cannot {verb} {redact(uri)}"
    if isinstance(error, FileNotFoundError) and verb != "write":
        return DataError(f"{failed}: it does not exist. Check the path.")
    if not split(uri).root:
        if isinstance(error, OSError) and error.errno:
            return DataError(f"{failed}: {os.strerror(error.errno)}. Check the path, its permissions and disk.")
        return None
    match _is_refusal(error):
        case True:
            return refused(failed, error)
        case False:
            return unreachable(failed, error)
    return None


def refused(what: str, error: Exception) -> RefusedError:
    remedy = "Check the name of the bucket or container, the credentials, and what they are allowed to do."
    return RefusedError(f"{what}: {quoted(error)}. {remedy}")


def unreachable(what: str, error: Exception) -> TransientError:
    return TransientError(f"{what}: {quoted(error)}. Check that the store is reachable, and try again.")


def quoted(error: Exception) -> str:
    """Return an error's own words on one line, without secrets."""
    words = re.sub(r" error_info=\{.*", ")", " ".join(redact(str(error)).split()))  # Google's repeats the message
    return words[:_LONGEST_QUOTE].rstrip(".") or type(error).__name__


def _is_refusal(error: Exception) -> bool | None:
    """Return True for a store's refusal, False for its outage, and None for an error that is neither."""
    if marked := _ARROW.search(str(error)):
        return bool(_ARROW_REFUSAL.search(str(error), marked.start()))
    if "Check for Hierarchical Namespace" in str(error):  # Arrow's first request to Azure, for which it got no token
        return not re.search(r"Fail to get a new connection|timed? ?out|response: (429|5\d\d)", str(error), re.I)
    if "operation on closed file" in str(error):  # all that Arrow says when a download from GCS fails to start
        return False
    if isinstance(error, PermissionError | FileNotFoundError):
        return True
    # Client libraries keep the HTTP status under one of these names.
    for status in (getattr(error, name, None) for name in ("status_code", "status", "code")):
        if isinstance(status, int) and 400 <= status < 600:
            return status < 500 and status not in _RETRIED_STATUSES
    if re.match(r"Forbidden|Unauthorized", str(error)):
        return True
    # Each library has network errors of its own, with no base class in common.
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if re.search(r"Timeout|Connection|ServiceRe(quest|sponse)|Payload|Transport", kinds):
        return False
    return False if isinstance(error, OSError) and error.errno else None


@contextmanager
def failures(uri: str, verb: str) -> Iterator[None]:
    """Turn the errors of a disk or a store inside the block into driftmon's own. The original may hold a secret."""
    try:
        yield
    except DriftmonError, MemoryError:
        raise
    except UnicodeError:
        raise DataError(f"Cannot {verb} {redact(uri)!a}: a name there is not UTF-8. Rename it.") from None
    except Exception as error:
        if not (isinstance(error, OSError) or split(uri).root):
            raise
        unknown = DataError(f"Cannot {verb} {redact(uri)}: {quoted(error)}. Check the path.")
        raise store_failure(uri, verb, error) or unknown from None
