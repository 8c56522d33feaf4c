"""The kinds of check. Each name in `driftmon.result.CheckKind` is a module here, which defines `CHECK`."""

from importlib import import_module
from typing import get_args

from driftmon.checks.protocol import ColumnCheck, TableCheck
from driftmon.result import CheckKind

KINDS: dict[CheckKind, ColumnCheck | TableCheck] = {
    kind: import_module(f"{__name__}.{kind}").CHECK for kind in get_args(CheckKind)
}
