"""The one sentence that an incident's notification carries."""

from collections.abc import Sequence

from driftmon.explain import words
from driftmon.result import Check

LONGEST = 300  # characters


def summary_of(alarms: Sequence[tuple[Check, Sequence[str]]]) -> str:
    """Say what the strongest alarm found, and name the other columns. Each alarm is a check with its columns."""
    check, columns = alarms[0]
    said = (check.explanation or check.reason).rstrip(".")
    where = f" in {check.segment}" if check.segment else ""
    named = list(columns) if len(columns) == 1 else [name for name in columns if name in said]
    if len(columns) == 1 or (columns and not named):
        named, said = [columns[0]], f"{columns[0]}{where}: {said}"
    elif where:
        said = f"In {check.segment}: {said}"
    else:
        said = said[0].upper() + said[1:] if said.split()[0] not in columns else said
    others = list(dict.fromkeys(own[0] for _, own in alarms if own and own[0] not in named))
    also = f". Also in {words.listing(others)}" if others else ""
    text = said + also
    return text if len(text) <= LONGEST else text[: LONGEST - 3] + "..."
