"""Self-contained pages, with no script and no link out: the report of a window, and of a backtest."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftmon.explain import words
from driftmon.outputs import courses, findings, incidents, tallies
from driftmon.outputs.report import cards, model
from driftmon.outputs.report.charts import drawing
from driftmon.outputs.report.heat import heat_map
from driftmon.outputs.report.trends import trend
from driftmon.result import Result

__all__ = ["notebook_html", "render_backtest", "render_report"]

MOST_CARDS, MOST_NOTEBOOK_CARDS, MOST_TRENDS = 56, 6, 9
MOST_EARLIER = 60


def render_report(result: Result, history: Sequence[Result] = ()) -> str:
    """Return a window's report: its incidents and their alarms, then each feature. Earlier results give the trends."""
    return _window("report.html", result, history, MOST_CARDS)


def notebook_html(result: Result) -> str:
    """Return a short report as an HTML fragment, whose styles leave the rest of a notebook alone."""
    return _window("notebook.html", result, (), MOST_NOTEBOOK_CARDS)


def render_backtest(results: Iterable[Result]) -> str:
    """Return a backtest's report: its incidents, a heat map that leads to each window's story, and tallies."""
    windows = list(results)
    records, overview = tallies.tallies(windows), heat_map(windows)
    with drawing() as easel:
        trends = [(own.worst, trend(easel, windows, own.worst)) for own in records[:MOST_TRENDS] if own.alarms]
    told = [own for own in (overview.columns if overview else windows) if own and _notable(own)]
    return _render(
        "backtest.html",
        results=windows,
        records=records,
        heat_map=overview,
        trends=trends,
        told=told,
        untold=sum(map(_notable, windows)) - len(told),
        stories={window.start: f"window-{at}" for at, window in enumerate(told)},
    )


def _notable(window: Result) -> bool:
    return window.status != "ok" or incidents.alert_of(*window.incidents) != "nothing"


def _window(template: str, result: Result, history: Sequence[Result], most: int) -> str:
    earlier = [past for past in history if past.end and result.end and past.end < result.end][-MOST_EARLIER:]
    groups = cards.groups(result)
    with drawing() as easel:
        drawn = [cards.card(easel, checks, [*earlier, result]) for checks in groups[:most]]
    return _render(
        template,
        result=result,
        earlier=earlier,
        gaps=findings.gaps(result),
        cards=drawn,
        left_out=len(groups) - len(drawn),
        anchors={check.key: f"card-{at}" for at, card in enumerate(drawn) for check in card.checks},
        causes={key: at for at, incident in enumerate(result.incidents) for key in incident.checks},
    )


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else findings.printable(str(value)),
    )
    environment.globals.update(say=findings, incidents=incidents, courses=courses, tallies=tallies, words=words)
    environment.globals["model_section"] = model.section
    environment.filters["heading"] = findings.heading
    return environment
