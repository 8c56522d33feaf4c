"""The command, run in this process."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import SimpleNamespace

import pytest

from driftmon.cli import main


def run(*arguments, status=0):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err, pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    assert ended.value.code == status, err.getvalue()
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())
