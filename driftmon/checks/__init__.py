"""The kinds of check. Each name in `driftmon.result.CheckKind` is a module here, which defines `CHECK`.

The checks of a model need its labels as well as its rows, and are run by `driftmon.measuring.model`.
"""

from importlib import import_module
from typing import get_args

from driftmon.checks.protocol import ColumnCheck, TableCheck
from driftmon.result import MODEL_KINDS, CheckKind

KINDS: dict[CheckKind, ColumnCheck | TableCheck] = {
    kind: import_module(f"{__name__}.{kind}").CHECK for kind in get_args(CheckKind) if kind not in MODEL_KINDS
}
