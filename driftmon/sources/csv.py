"""Telling a CSV file that it is one. driftmon does not read them, since their types would be guessed anew each day."""

import re
import shlex
import sys

from driftmon import storage
from driftmon.errors import DataError

_ENDING = re.compile(r"\.([ct]sv)(\.(gz|bz2|zst))?$", re.IGNORECASE)


def is_csv(name: str) -> bool:
    return bool(_ENDING.search(name))


def refuse_csv(name: str) -> None:
    """If the file is named as a CSV or TSV is, raise an error with the command that converts it."""
    if not (ending := _ENDING.search(name)):
        return
    remote = storage.is_uri(name)
    source = name.rpartition("/")[2] if remote else name
    tabs = ', parse_options=c.ParseOptions(delimiter="\\t")' * (ending[1].lower() == "tsv")
    code = (
        "import sys, pyarrow.csv as c, pyarrow.parquet as p; p.write_table(c.read_csv(sys.argv[1]"
        f"{tabs}, convert_options=c.ConvertOptions(strings_can_be_null=True)), sys.argv[2])"
    )
    command = shlex.join([sys.executable, "-c", code, source, _ENDING.sub(".parquet", source)])
    raise DataError(
        f"{name} is a {ending[1].upper()} file, not Parquet. {'Download it, and convert' if remote else 'Convert'} "
        f"it with:\n  {command}"
    )
