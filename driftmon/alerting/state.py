"""What a monitor carries from one window to the next, and how accepting an incident changes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from driftmon.alerting.causes import Episode, Symptom
from driftmon.alerting.memory import Memory
from driftmon.alerting.model import ModelState
from driftmon.alerting.schemas import Schemas
from driftmon.checks import KINDS
from driftmon.checks.recent import AGAINST_REFERENCE, Statistics
from driftmon.result import MODEL_KINDS, CheckKey, CheckKind, Incident

# What a column that is accepted as it now is goes on showing against the reference.
_AFTERMATH: Sequence[tuple[CheckKind, str]] = (("distribution", ""), ("coverage", "feature"))


@dataclass(frozen=True)
class Amendments:
    """What was decided about a window after it had been checked."""

    accepted: Sequence[str] = ()  # the ids of incidents
    late: Sequence[Incident] = ()  # that a correction found in an earlier window while this one was the newest


@dataclass(frozen=True)
class State:
    memory: Memory = field(default_factory=Memory)
    schemas: Schemas = field(default_factory=Schemas)
    episodes: Sequence[Episode] = ()
    accepted: Sequence[tuple[CheckKey, Statistics]] = ()  # where each check stood when it was accepted
    late: Sequence[Incident] = ()  # told in the last window, of an earlier one
    model: ModelState = field(default_factory=ModelState)

    def accepting(self, incident_id: str, positions: Mapping[CheckKey, Statistics]) -> Self:
        """Make an open incident's change the new normal. `positions` say where the window's checks stand."""
        episode = next((episode for episode in self.episodes if episode.incident.id == incident_id), None)
        if episode is None:
            return self
        features = episode.incident.features
        # Checks against recent windows start afresh, so an alarm of theirs is news. The rest go on alarming.
        held = [
            own
            for own in episode.symptoms
            if own.kind in MODEL_KINDS or not KINDS[own.kind].judge or own.test == AGAINST_REFERENCE
        ]
        held += [Symptom(kind, feature, test) for feature in features for kind, test in _AFTERMATH]
        checks = {symptom[:2] for symptom in (*episode.symptoms, *held)}
        incident = replace(episode.incident, severity="none", held="accepted")
        accepted = replace(episode, incident=incident, symptoms=list(dict.fromkeys(held)), owed=False, accepted=True)
        return replace(
            self,
            memory=self.memory.accepting(checks, features),
            schemas=self.schemas.accepting(features),
            episodes=[accepted if own is episode else own for own in self.episodes],
            accepted=[
                *(dict(self.accepted) | {key: own for key, own in positions.items() if key[:2] in checks}).items()
            ],
        )
