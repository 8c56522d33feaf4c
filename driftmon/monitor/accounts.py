"""Adds to a judged check what people read: its sentence, its plot and any other figures."""

from dataclasses import replace
from typing import Any

import numpy as np

from driftmon.explain import Account, explain_joint, explain_labels, explain_numbers, words
from driftmon.judge.calibration import Scene
from driftmon.judge.feature import FeatureJudge
from driftmon.judge.joint import Finding
from driftmon.judge.segments import mix_adjusted_score
from driftmon.result import Check
from driftmon.summaries.cells import Cell, Size, pool
from driftmon.summaries.profile import ColumnProfile
from driftmon.summaries.values import Values


def with_share_sentence(check: Check) -> Check:
    """For the checks that count rows: missing, values and volume."""
    facts = check.details
    if "usual_rows" in facts:
        return replace(
            check, explanation=f"{facts['live_rows']:,.0f} rows came, against a usual {facts['usual_rows']:,.0f}"
        )
    if "live_share" not in facts:
        return check
    before, after = facts["reference_share"], facts["live_share"]
    said = f"{words.percent(after)} of {facts.get('counted', 'rows are missing')}, against {words.percent(before)}"
    if facts.get("test") == "spread" and check.alarming:
        said = f"the spread collapsed: {said}"
    if check.kind == "volume" and not (before and after):
        said = f"{'a new segment' if after else 'the segment vanished'}: {said}"
    return replace(check, explanation=f"{said} in the reference")


def with_distribution_account(check: Check, judge: FeatureJudge, scene: Scene, live: ColumnProfile) -> Check:
    if check.score is None:
        return check
    past, now = Cell(pool(scene.slot), check.segment), Cell(scene.period, check.segment)
    before = _counting_rows(judge.column.cells[past], judge.reference.sizes[past])
    after = _counting_rows(live.cells[now], scene.profile.sizes[now])
    check = replace(check, figures=_figures(before, after, judge.budget.settings.figures))
    if isinstance(before, Values) and (before.error or after.error):
        check = replace(check, error_bound=sum(_error(side, judge.spec.options.p) for side in (before, after)))
    if check.segment and not check.alarming:
        return check
    if isinstance(before, Values):
        account = explain_numbers(before, after, units=judge.spec.units, plot=scene.plots)
    else:
        account = explain_labels(before, after, plot=scene.plots)
    if check.alarming and check.segment is None and judge.budget.segments:
        account = _with_mix(account, check, mix_adjusted_score(judge, scene, live))
    return _with_account(check, account)


def with_joint_account(finding: Finding, scene: Scene) -> Check:
    check, plot = finding.check, scene.plots and not finding.check.segment
    if finding.reference is None or finding.live is None or not (check.alarming or plot):
        return check
    view = "residual" if finding.view == "pair" else str(finding.view)
    account = explain_joint(
        view, check.drivers or (), finding.partner, finding.reference, finding.live, plot=scene.plots
    )
    # A joint sentence asserts a change, so a quiet check keeps only the picture.
    return _with_account(check, account) if check.alarming else replace(check, plot=account.plot)


def _with_account(check: Check, account: Account) -> Check:
    return replace(check, explanation=account.sentence, details={**check.details, **account.details}, plot=account.plot)


def _with_mix(account: Account, check: Check, adjusted: float | None) -> Account:
    if adjusted is None or not check.score:
        return account
    only_mix = check.pressure * adjusted / check.score < 1 and adjusted < check.score / 2
    sentence = account.sentence + ("; this is only a change in the mix of segments" if only_mix else "")
    return Account(sentence, {**account.details, "mix_adjusted_score": adjusted, "only_mix": only_mix}, account.plot)


def _counting_rows(summary: Any, size: Size) -> Any:
    """What may be shown depends on how many rows stand behind it, which sampling weights would disguise."""
    return summary if size.rows == size.mass else summary.scaled(size.rows / size.mass)


def _error(values: Values, p: float) -> float:
    """No value moved further than the whole range, so a bound on W1 gives one on W_p."""
    return float(values.error if p == 1 else values.error ** (1 / p) * np.ptp(values.sorted) ** (1 - 1 / p))


def _figures(before: Any, after: Any, names: Any) -> dict[str, float]:
    if not names:
        return {}
    from driftmon.stats.figures import label_figures, number_figures

    if isinstance(before, Values):
        return number_figures(before.sorted, after.sorted, before.weights, after.weights, names)
    _, old, new = before.align(after)
    return label_figures(old, new, names)
