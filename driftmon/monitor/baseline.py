"""A calibrated reference, which judges live windows a column at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from driftmon.columns import Column, Vectors
from driftmon.judge.calibration import Budget, Scene, calibrate, checked_segments, too_few
from driftmon.judge.feature import FeatureJudge, blank_check, feature_kinds
from driftmon.judge.segments import segment_judge
from driftmon.judge.verdict import judge
from driftmon.judge.volume import volume_probes
from driftmon.monitor.accounts import with_distribution_account, with_share_sentence
from driftmon.monitor.groups import Groups
from driftmon.monitor.reading import Reader
from driftmon.result import Check, CheckKind, Limits
from driftmon.summaries.cells import Cell, pool, split
from driftmon.summaries.profile import Profile, present

SCHEMA_LIMITS = Limits(1.0, 1.0)


class Baseline:
    def __init__(self, profile: Profile, reader: Reader, references: int, *, keep: bool) -> None:
        """`keep` holds calibrated columns in memory, for a reference that will be used again."""
        self.profile, self.keep = profile, keep
        self.settings, self.selection, self.workers = reader.settings, reader.selection, reader.workers
        segments = checked_segments(profile, self.settings.min_rows)
        counts: Counter[CheckKind] = Counter()
        counts["joint"] = len(self.selection.groups)
        counts.update(kind for spec in self.selection.specs.values() for kind in feature_kinds(spec, self.settings))
        counts["volume"] = int("volume" not in self.settings.skip_checks and bool(profile.layout.bounds or segments))
        self.budget = Budget(self.settings, counts, segments, references)
        self._features: dict[str, FeatureJudge] = {}
        self._groups = Groups(profile, self.selection, self.budget, replace(self.workers, progress=None))
        self._volume = calibrate(profile.layout, profile.sizes.get, lambda _, past: volume_probes(past) if past else ())
        self._segments = segment_judge(profile, self.budget)

    def rows(self, slot: int) -> int:
        return self.profile.rows(pool(slot))

    def judge(self, scenes: Sequence[Scene], faults: Mapping[str, str]) -> list[list[Check]]:
        """Each window's checks. The windows share one profile, and one set of columns that are gone or retyped."""
        names = list(self.selection.specs)
        workers = self.workers.for_rows(self.rows(scenes[0].slot) + scenes[0].rows())
        by_column = workers.map(lambda name: self._judge_column(name, scenes, faults.get(name)), names)
        samples = {name: sample for name, (_, sample) in zip(names, by_column, strict=True) if sample is not None}
        tags = scenes[0].profile.sample
        sampled = split(tags.windows)
        results = []
        for index, scene in enumerate(scenes):
            checks = [check for by_scene, _ in by_column for check in by_scene[index]]
            lost = sorted(faults.keys() - self.selection.specs.keys())  # a segment's or a unit's column
            checks += [self._schema(Check("schema", name), scene, faults[name]) for name in lost]
            rows = sampled.get(scene.period, slice(0, 0))
            columns = {name: sample.take(rows) for name, sample in samples.items()}
            for name in self.selection.groups:
                checks += self._groups.checks(name, scene, columns, tags.take(rows))
            results.append(checks + [with_share_sentence(check) for check in self._judge_volume(scene)])
        return results

    def _judge_column(
        self, name: str, scenes: Sequence[Scene], fault: str | None
    ) -> tuple[list[list[Check]], Column | None]:
        spec = self.selection.specs[name]
        feature = live = None
        if not fault:
            feature = self._features.get(name) or FeatureJudge(spec, self.profile.having([name]), self.budget)
            self._groups.samples[name] = feature.column.sample
            if self.keep:
                self._features[name] = feature
            live = scenes[0].profile.column(name)
            fault = _resized(feature.column.sample, live.sample)
        segments = [None, *(() if name in self.settings.segment_by else self.budget.segments)]

        def checks(scene: Scene) -> list[Check]:
            schema = self._schema(blank_check(spec, "schema"), scene, fault)
            if fault or feature is None or live is None:
                reason = f"It cannot be scored: {fault}."
                kinds = feature_kinds(spec, self.settings)
                return [schema, *(replace(blank_check(spec, kind), reason=reason) for kind in kinds)]
            return [schema] + [
                with_distribution_account(check, feature, scene, live)
                if check.kind == "distribution"
                else with_share_sentence(check)
                for segment in segments
                for check in feature.checks(scene, live, segment)
            ]

        return [checks(scene) for scene in scenes], live.sample if live and not fault else None

    def _schema(self, blank: Check, scene: Scene, fault: str | None) -> Check:
        if not scene.rows():
            return replace(blank, reason=too_few(0, "rows", "window", self.settings.min_rows))
        reason = "A column that is gone or has changed its kind is always critical."
        return replace(blank, score=float(bool(fault)), thresholds=SCHEMA_LIMITS, reason=reason, explanation=fault)

    def _judge_volume(self, scene: Scene) -> list[Check]:
        if not self.budget.checks["volume"]:
            return []
        checks = self._segments(scene) if self.settings.segment_by else []
        if not self.profile.layout.bounds:
            return checks
        size, probes = scene.profile.sizes.get(Cell(scene.period)), self._volume(scene.slot, None)
        blank = Check(
            "volume", None, reason="The window is empty." if size is None else "The reference has no whole window."
        )
        return [*checks, judge(blank, probes, size, self.budget.rules("volume", None)) if size and probes else blank]


def _resized(reference: Column, live: Column) -> str | None:
    if (
        isinstance(reference, Vectors)
        and isinstance(live, Vectors)
        and present(reference).any()
        and present(live).any()
    ):
        before, after = reference.values.shape[1], live.values.shape[1]
        return f"the vectors had {before} dimensions and now have {after}" if before != after else None
    return None
