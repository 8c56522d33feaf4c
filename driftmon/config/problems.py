"""Validation that finds every problem at once, and gives each one's file, line and remedy."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, get_args

from pydantic import ValidationError

from driftmon.config.document import Problem, Text
from driftmon.config.names import nearest
from driftmon.config.rules import Key, conflicts
from driftmon.config.settings import Settings
from driftmon.config.values import Section, known_zone
from driftmon.storage import redact

# What stands in for a required key that is bad, so that the other keys' conflicts can still be found.
_PLACEHOLDERS = {"version": 1, "name": "unnamed", "reference": ".", "live": "."}
_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number such as 0.25",
    "finite": "a finite number",
    "string": "one piece of text",
    "list": "a list",
    "dict": "`key: value` pairs",
    "model": "`key: value` pairs",
}
_BOUNDS = {"gt": "more than", "ge": "at least", "le": "at most"}


def _child(node: Any, part: str | int) -> tuple[Any, Any] | None:
    """Return one key as it was typed and its value, or None. A list of names may stand in for a mapping."""
    if isinstance(node, Mapping):
        if part not in node:
            return (None, node) if part == 0 else None  # one mapping stands for a list of one
        return next(key for key in node if key == part), node[part]
    if isinstance(node, list):
        if isinstance(part, int):
            return (node[part], node[part]) if part < len(node) else None
        for item in node:
            if item == part or (isinstance(item, Mapping) and part in item):
                return (item, None) if item == part else _child(item, part)
    return None


def _lacks(node: Any, key: Key) -> bool:
    """Tell whether the user left this nested key out of the document."""
    for part in key:
        if isinstance(node, list) and isinstance(part, str):
            node = next((item for item in node if isinstance(item, Mapping) and part in item), None)
        if isinstance(node, list) and isinstance(part, int):
            node = node[part] if part < len(node) else None
        elif part != 0:
            node = node.get(part) if isinstance(node, Mapping) else None
    return node is None


def problem_at(document: Mapping[str, Any], key: Key, message: str, file: str = "") -> Problem:
    """Return a problem that points at a nested key's line, or at that of its nearest parent that is there."""
    node: Any = document
    line, spelt = 1, ""
    for part in key:
        if isinstance(part, str) and part != "[key]":
            spelt += "." + redact(part if part.isprintable() else repr(part))[:100]
        elif isinstance(node, list) and isinstance(part, int):
            spelt += f"[{part}]"
        typed, node = _child(node, part) or (None, None)
        typed = next(iter(typed), None) if isinstance(typed, Mapping) else typed
        if isinstance(typed, Text):
            file, line = typed.file, typed.line
    return Problem(message, spelt[1:], file, line)


def _without(node: Any, key: Key) -> Any:
    """Copy a document without a nested key, or else without its nearest parent. Return None if nothing is left."""
    if not key:
        return None
    part, rest = key[0], key[1:]
    if isinstance(node, Mapping):
        if part not in node:
            return _without(node, rest) if part == 0 else None
        kept = _without(node[part], rest)
        return {
            name: kept if name == part else value for name, value in node.items() if name != part or kept is not None
        }
    if isinstance(node, list):
        items = [
            index for index, item in enumerate(node) if isinstance(item, Mapping) and (part in item or part == index)
        ]
        if items and (kept := _without(node[items[0]], rest if isinstance(part, int) else key)) is not None:
            return [*node[: items[0]], kept, *node[items[0] + 1 :]]
    return None


def _sections(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)


def _section_at(section: type[Section], key: Key) -> type[Section]:
    """Return the model that describes the value at a nested key."""
    parts = (part for part in key if isinstance(part, str))
    for part in parts:
        section = next(_sections(section.spellings()[part].annotation))
        if part in ("features", "joint"):
            next(parts, None)  # a name of the user's own
    return section


def _message(error: Mapping[str, Any], model: type[Section]) -> str:
    """Reword one of pydantic's errors as a sentence with a remedy."""
    kind, given, facts = error["type"], error["input"], error.get("ctx", {})
    shown = (
        "a mapping" if isinstance(given, Mapping) else "a list" if isinstance(given, list) else redact(repr(given))[:80]
    )
    if kind == "value_error":
        return str(facts["error"])
    if kind in ("extra_forbidden", "missing"):
        known, name = _section_at(model, error["loc"][:-1]).spellings(), str(error["loc"][-1])
        if kind == "missing":
            return f"This key is required. Add it: {known[name].description}"
        return "Unknown key." + (nearest(name, known) or f" Remove it, or use one of: {', '.join(known)}.")
    if kind == "literal_error":
        choices = facts["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"Expected {facts['expected']}, not {shown}.{nearest(str(given), choices)}"
    if "min_length" in facts:
        return f"It has too few entries. Give at least {facts['min_length']}, or remove the key."
    if "max_length" in facts:
        return f"It is longer than the limit of {facts['max_length']:,}. Shorten it."
    for name, words in _BOUNDS.items():
        if name in facts:
            return f"Expected {words} {facts[name]:,g}, not {given}."
    expected = _EXPECTED.get(kind.partition("_")[0])
    return f"Expected {expected}, not {shown}." if expected else f"{error['msg']}."


def validate[S: Settings](
    model: type[S], document: Mapping[str, Any], file: str = ""
) -> tuple[S | None, list[Problem]]:
    """Return the settings and their problems. Bad keys are left out, so that the others can still be checked."""
    context = {"name": str(document.get("name"))}
    with suppress(ValueError):
        context["timezone"] = known_zone(str(document.get("timezone", "UTC")))
    placeholders = {key: value for key, value in _PLACEHOLDERS.items() if key in model.spellings()}
    problems: list[Problem] = []
    good = document
    for attempt in range(4):
        try:
            settings = model.model_validate(good, context=context)
        except ValidationError as failure:
            errors = failure.errors(include_url=False)[:200]
            if not attempt:
                problems = [problem_at(document, error["loc"], _message(error, model), file) for error in errors]
            for error in errors:
                if error["loc"][0] in good:
                    good = _without(good, error["loc"])
            good = placeholders | dict(good)
        else:
            found = conflicts(settings, lambda *key: _lacks(document, key))
            return settings, problems + [problem_at(document, key, message, file) for key, message in found]
    return None, problems
