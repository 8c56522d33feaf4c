"""Self-contained pages, with no script and no link out: the report of a window, and of a backtest."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftmon.explain import words
from driftmon.explain.labels import POOLS
from driftmon.outputs import courses, findings, incidents
from driftmon.outputs.report import cards
from driftmon.outputs.report.charts import drawing
from driftmon.outputs.report.timelines import heat_map, trend
from driftmon.result import Result

__all__ = ["notebook_html", "render_backtest", "render_report"]

MOST_CARDS, MOST_NOTEBOOK_CARDS, MOST_TRENDS = 56, 6, 9
MOST_EARLIER = 60


def render_report(result: Result, history: Sequence[Result] = ()) -> str:
    """Return a window's report: its incidents, its alarms and then each feature. Earlier results give the trends."""
    return _window("report.html", result, history, MOST_CARDS)


def notebook_html(result: Result) -> str:
    """Return a short report as an HTML fragment, whose styles leave the rest of a notebook alone."""
    return _window("notebook.html", result, (), MOST_NOTEBOOK_CARDS)


def render_backtest(results: Iterable[Result]) -> str:
    """Return a backtest's report: its incidents, a heat map, and how often each check alarmed."""
    windows = list(results)
    tallies = findings.tallies(windows)
    with drawing() as easel:
        overview = heat_map(easel, windows)
        trends = [(tally.worst, trend(easel, windows, tally.worst)) for tally in tallies[:MOST_TRENDS]]
    return _render("backtest.html", results=windows, tallies=tallies, heat_map=overview, trends=trends)


def _window(template: str, result: Result, history: Sequence[Result], most: int) -> str:
    earlier = [past for past in history if past.end and result.end and past.end < result.end][-MOST_EARLIER:]
    groups = cards.groups(result)
    with drawing() as easel:
        drawn = [cards.card(easel, checks, [*earlier, result]) for checks in groups[:most]]
    return _render(
        template,
        result=result,
        alarms=findings.alarms(result),
        gaps=findings.gaps(result),
        cards=drawn,
        left_out=len(groups) - len(drawn),
        anchors={check.key: f"card-{at}" for at, card in enumerate(drawn) for check in card.checks},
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
    environment.globals.update(say=findings, incidents=incidents, courses=courses, words=words, pools=POOLS)
    return environment
