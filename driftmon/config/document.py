"""Reading YAML into mappings, lists and strings that remember their file and line.

Scalars stay text until a model says what they are, so `no`, `2024`, `1.10` and `007` keep their spelling as names.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Self

from driftmon.errors import ConfigError
from driftmon.storage import redact, store_failure

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES = 100_000

_CORE = "tag:yaml.org,2002:"
_PLAIN_TAGS = ("str", "int", "float", "bool", "null", "timestamp", "map", "seq", "merge", "value")
_TOO_DEEP = f"It is nested more than {MAX_DEPTH} levels deep, or an anchor holds itself. Flatten it."


class Text(str):
    """A string that remembers the file and line where it was typed."""

    file: str
    line: int

    @classmethod
    def at(cls, text: str, file: str, line: int) -> Self:
        placed = cls(text)
        placed.file, placed.line = file, line
        return placed


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a config, and where it is."""

    message: str
    key: str = ""
    file: str = ""
    line: int = 1

    def __str__(self) -> str:
        place = self.file and f"{self.file}:{self.line}"
        return ": ".join(filter(None, [place, redact(self.key), redact(self.message)]))


def refusal(problems: list[Problem], shown: int = 100) -> ConfigError:
    """Return one error that lists the problems in order of file and line."""
    lines = list(dict.fromkeys(map(str, sorted(problems, key=lambda problem: (problem.file, problem.line)))))
    return ConfigError("\n".join(lines[:shown] + [f"... and {len(lines) - shown:,} more."] * (len(lines) > shown)))


def read_document(file: str) -> tuple[dict[str, Any], list[Problem]]:
    """Return a file's mapping, and a problem for each bad or repeated key. Raise ConfigError if it is unreadable.

    The result is cached, so the caller must not change it.
    """
    try:
        with Path(file).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(str(store_failure(file, "read", error))) from None
    if len(content) > MAX_BYTES:
        limit = f"{MAX_BYTES // 1024} KB"
        raise refusal([Problem(f"It is over a config's limit of {limit}. Name features by glob patterns.", file=file)])
    return _parse(content, file)


@lru_cache(maxsize=1024)  # a file is read to tell monitors from defaults, and defaults once for each monitor
def _parse(content: bytes, file: str) -> tuple[dict[str, Any], list[Problem]]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    if re.search(rb"([\[{][^\[\]{}]*+){100}", content):  # the parser takes quadratic time to find this out
        raise refusal([Problem(_TOO_DEEP, file=file)])
    try:
        root = YAML(typ="safe", pure=True).compose(content)
    except RecursionError:
        raise refusal([Problem(_TOO_DEEP, file=file)]) from None
    except (YAMLError, AssertionError, ValueError, OverflowError, KeyError) as error:
        raise refusal([_syntax_problem(error, file)]) from None
    builder = _Builder(file)
    document = root and builder.build(root, 0)
    if not isinstance(document, dict):
        raise refusal([Problem("It holds no `key: value` settings. `driftmon init` writes a starter.", file=file)])
    return document, builder.problems


def _syntax_problem(error: Exception, file: str) -> Problem:
    # The parser's own text quotes the line, which might hold a secret.
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return Problem("This is not YAML in UTF-8. Save it as UTF-8 text, without control characters.", file=file)
    context, problem, began = (getattr(error, name, None) for name in ("context", "problem", "context_mark"))
    context = context and f"{context} at line {began.line + 1}" if began and began.line != mark.line else context
    remedy = "Use plain spaces, not tabs or no-break ones, and quote text that starts with @ * % or holds ': '."
    return Problem(f"Bad YAML: {', '.join(filter(None, [context, problem]))}. {remedy}", file=file, line=mark.line + 1)


class _Builder:
    """Turns the parser's nodes into plain values, within the limits on depth and size."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self.built = count()

    def _problem(self, node: Any, message: str, key: str = "") -> Problem:
        return Problem(message, key, self.file, node.start_mark.line + 1)

    def _text(self, node: Any) -> Text:
        return Text.at(node.value, self.file, node.start_mark.line + 1)

    def build(self, node: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise refusal([self._problem(node, _TOO_DEEP)])
        if next(self.built) > MAX_VALUES:
            limit = f"With its anchors filled in it holds more than the limit of {MAX_VALUES:,} values. Shorten it."
            raise refusal([self._problem(node, limit)])
        if node.tag.removeprefix(_CORE) not in _PLAIN_TAGS:
            raise refusal([self._problem(node, f"The tag {node.tag!r} is not supported. Write a plain value.")])
        if node.id == "scalar":
            return None if node.tag == _CORE + "null" else self._text(node)
        if node.id == "sequence":
            return [self.build(item, depth + 1) for item in node.value]
        return self._mapping(node, depth)

    def _mapping(self, node: Any, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            value = self.build(item, depth + 1)
            if key.id != "scalar":
                self.problems.append(self._problem(key, "A key must be a name. Quote text that holds { } or [ ]."))
            elif key.tag == _CORE + "merge":
                for shared in value if isinstance(value, list) else [value]:
                    if not isinstance(shared, dict):
                        raise refusal([self._problem(key, "Only a mapping can be merged. Give it one's anchor.", "<<")])
                    merged = shared | merged
            elif key.value in own:
                self.problems.append(self._problem(key, "This key is given twice. Remove one.", key.value))
            else:
                own[self._text(key)] = value
        return own | {key: value for key, value in merged.items() if key not in own}
