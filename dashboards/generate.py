"""Writes the Grafana dashboards beside this file: `make dashboards`."""

from pathlib import Path
from string import ascii_uppercase

from grafana_foundation_sdk.builders import bargauge, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.builders.common import ReduceDataOptions, TableSortByFieldState, VizLegendOptions
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
MONITOR_LINK = "/d/driftmon-monitor?${datasource:queryparam}&${__url_time_range}&var-monitor="
STATUS = [
    model.ValueMap(
        {
            "-1": model.ValueMappingResult("no data", "purple"),
            "0": model.ValueMappingResult("ok", "green"),
            "1": model.ValueMappingResult("warning", "orange"),
            "2": model.ValueMappingResult("critical", "red"),
        }
    )
]
ALERT = [
    model.ValueMap(
        {
            "0": model.ValueMappingResult("held back", "blue"),
            "1": model.ValueMappingResult("ticket", "orange"),
            "2": model.ValueMappingResult("page", "red"),
        }
    )
]


def now(selector, by):
    """Query the present value, merging the copies of a series that a gateway and a textfile may both carry."""
    return f"max by ({by}) ({selector})"


def over_time(selector, by):
    """Query the highest value in each step, so that zooming out hides no alarm and backfilled points are drawn."""
    return f"max by ({by}) (max_over_time({selector}[$__interval]))"


def measured(read, labels):
    """Query each check's score, or its distance where the thresholds are in the feature's own units."""
    in_units = read(f'driftmon_threshold{{{labels}, measure="distance"}}', "feature")
    distance, score = (read(f"driftmon_{name}{{{labels}}}", "feature") for name in ("distance", "score"))
    return f"({distance} and {in_units} or {score})"


def pressure(read, labels):
    lowest = read(f"driftmon_threshold{{{labels}}}", "feature, severity")
    return f"{measured(read, labels)} / min by (feature) ({lowest} > 0)"


def steps(*levels):
    thresholds = [model.Threshold(value, colour) for value, colour in levels]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)


def coloured(builder, *levels):
    scheme = dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS)
    return builder.color_scheme(scheme).thresholds(steps(*levels))


def by_pressure(builder):
    return coloured(builder, (None, "green"), (0.7, "yellow"), (1, "orange"), (2.5, "red"))


def panel(builder, title, about, size, *queries):
    targets = [query.ref_id(name) for name, query in zip(ascii_uppercase, queries, strict=False)]
    width, height = size
    return builder.title(title).description(about).datasource(SOURCE).span(width).height(height).targets(targets)


def ranged(expression, legend):
    return prometheus.Dataquery().expr(expression).legend_format(legend).range().interval("5m")


def instant(expression, legend=""):
    return prometheus.Dataquery().expr(expression).legend_format(legend).instant()


def last_value():
    return ReduceDataOptions().calcs(["lastNotNull"])


def number(title, about, expression, *levels, width=4):
    builder = stat.Panel().graph_mode(common.BigValueGraphMode.NONE).reduce_options(last_value())
    return coloured(panel(builder, title, about, (width, 4), instant(expression)), *(levels or [(None, "text")]))


def lines(title, about, *queries, width=12):
    legend = VizLegendOptions().show_legend(True).placement(common.LegendPlacement.BOTTOM)
    builder = timeseries.Panel().line_interpolation(common.LineInterpolation.STEP_AFTER).span_nulls(True).min(0)
    return panel(builder.legend(legend), title, about, (width, 8), *queries)


def timeline(title, about, query, width=24):
    builder = statetimeline.Panel().show_value(common.VisibilityMode.NEVER).span_nulls(True).per_page(25)
    return panel(builder.legend(VizLegendOptions().show_legend(False)), title, about, (width, 10), query)


def listing(title, about, width, columns, descending=True):
    """Make a table of the labels, with a column for each (expression, field settings), sorted by the first."""
    queries = [instant(expression).format(PromQueryFormat.TABLE) for expression, _ in columns.values()]
    # Grafana calls the value "Value" when there is one query, and adds its letter when there are more.
    fields = [f"Value #{letter}" for letter in ascii_uppercase[: len(columns)]] if len(columns) > 1 else ["Value"]
    tidy = {"excludeByName": {"Time": True}, "renameByName": dict(zip(fields, columns, strict=True))}
    builder = panel(table.Panel(), title, about, (width, 10), *queries)
    builder.with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
    builder.with_transformation(model.DataTransformerConfig(id_val="organize", options=tidy))
    for name, (_, settings) in columns.items():
        builder.override_by_name(name, [model.DynamicConfigValue(key, value) for key, value in settings.items()])
    return builder.sort_by([TableSortByFieldState().display_name(next(iter(columns))).desc(descending)])


VERDICT = {"mappings": STATUS, "custom.cellOptions": {"type": "color-background"}}


def open_incidents(labels, *more):
    """Make a table with a row for each open incident, pages first."""
    by = ", ".join([*more, "incident", "kind", "since", "features", "summary"])
    columns = {"Alert": (now(f"driftmon_incident{labels}", by), VERDICT | {"mappings": ALERT})}
    return listing("Open incidents", "One for each cause. `driftmon accept` takes the id.", 24, columns)


def variable(name, selector, label, *, many=False):
    builder = dashboard.QueryVariable(name).datasource(SOURCE).query(f"label_values({selector}, {label})")
    builder.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(model.VariableSort.ALPHABETICAL_ASC)
    return builder.multi(many).include_all(many)


def page(uid, title, variables, panels):
    others = dashboard.DashboardLink("driftmon").type(model.DashboardLinkType.DASHBOARDS).tags(["driftmon"])
    builder = dashboard.Dashboard(title).uid(uid).tags(["driftmon"]).time("now-14d", "now").refresh("5m")
    builder.tooltip(model.DashboardCursorSync.CROSSHAIR).link(others.keep_time(True))
    # With no current value Grafana picks the first data source by name. It lists its default one as "default".
    default = model.VariableOption(text="default", value="default")
    for item in [dashboard.DatasourceVariable("datasource").type("prometheus").current(default), *variables]:
        builder.with_variable(item)
    for index, item in enumerate(panels, start=1):
        builder.with_panel(item.id(index))
    return builder


def fleet():
    chosen = '{monitor=~"$monitor"}'
    status = now(f"driftmon_monitor_status{chosen}", "monitor")
    overdue = f"time() > {now(f'driftmon_due_timestamp_seconds{chosen}', 'monitor')}"
    silent = f"{now('driftmon_expected', 'monitor')} unless {now('driftmon_monitor_status', 'monitor')}"
    urgency = now(f"driftmon_incident{chosen}", "monitor")
    alerting = 'min by (monitor) (ALERTS_FOR_STATE{alertname=~"Driftmon.+", monitor=~"$monitor"}) * 1000'
    ago = {"unit": "dateTimeFromNow"}

    def count(title, about, expression, colour):
        return number(title, about, f"count({expression}) or vector(0)", (None, "text"), (1, colour))

    def moment(name):
        return now(f"driftmon_{name}_timestamp_seconds{chosen}", "monitor") + " * 1000"

    verdicts = listing(
        "Monitors",
        "Each monitor's newest verdict, and when its oldest open incident began, or else its oldest alert.",
        24,
        {
            "Status": (status, VERDICT),
            "Unwell since": (f"{moment('unwell_since')} or {alerting}", ago),
            "Incidents": (f"count by (monitor) ({now(f'driftmon_incident{chosen}', 'monitor, incident')})", {}),
            "Window end": (moment("window_end"), {"unit": "dateTimeAsIso"}),
            "Checked": (moment("last_success"), ago),
            "Overdue from": (moment("due"), ago),
        },
    )
    link = {"title": "Open the monitor", "url": MONITOR_LINK + "${__value.text}"}
    past = timeline("Verdicts", "", ranged(over_time(f"driftmon_monitor_status{chosen}", "monitor"), "{{monitor}}"))
    panels = [
        count("Paging", "Monitors with an incident that pages.", f"{urgency} == 2", "red"),
        count("Tickets", "Monitors whose most urgent incident raises a ticket.", f"{urgency} == 1", "orange"),
        count("No data", "Monitors whose newest window could not be checked.", f"{status} == -1", "purple"),
        count("Stopped", "Monitors that are overdue by their own schedule.", overdue, "red"),
        count("Missing", "Monitors that are expected and have no metrics, or whose config is broken.", silent, "red"),
        count(
            "Quiet",
            "Monitors whose newest window was checked on time, and has no incident that raises an alert.",
            f"{status} >= 0 unless {urgency} > 0 unless {overdue}",
            "green",
        ),
        open_incidents(chosen, "monitor").override_by_name("monitor", [model.DynamicConfigValue("links", [link])]),
        verdicts.override_by_name("monitor", [model.DynamicConfigValue("links", [link])]),
        past.mappings(STATUS).data_links(
            [dashboard.DashboardLink(link["title"]).url(MONITOR_LINK + "${__field.labels.monitor}")]
        ),
    ]
    monitors = variable("monitor", "driftmon_monitor_status", "monitor", many=True)
    return page("driftmon-fleet", "driftmon: fleet", [monitors], panels)


def monitor():
    own = 'monitor="$monitor"'
    features, joint, missing = (f'{own}, kind="{kind}", segment=""' for kind in ("distribution", "joint", "missing"))
    chosen = 'feature=~"$feature"'

    def whole(name):
        return now(f"driftmon_{name}{{{own}}}", "monitor")

    def against_thresholds(title, about, labels):
        limits = over_time(f"driftmon_threshold{{{labels}}}", "feature, severity")
        queries = ranged(measured(over_time, labels), "{{feature}}"), ranged(limits, "{{feature}}: {{severity}}")
        dashed = model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [10, 10]})
        return lines(title, about, *queries).override_by_query("B", [dashed])

    multiple = "as a multiple of its lowest threshold: 1 and above alarms."
    top = bargauge.Panel().orientation(common.VizOrientation.HORIZONTAL).reduce_options(last_value()).min(0)
    ranked = instant(f"sort_desc(topk(10, {pressure(now, features)}))", "{{feature}}")
    heat = ranged(pressure(over_time, features), "{{feature}}")
    alarms = now(f"driftmon_status{{{own}}} != 0", "kind, feature, segment")
    drivers = now(f"driftmon_driver_rank{{{joint}}}", "feature, driver")
    shares = over_time(f"driftmon_missing_share{{{missing}, {chosen}}}", "feature, side")
    incidents = ranged(over_time(f"driftmon_incident{{{own}}}", "incident, kind"), "{{incident}} ({{kind}})")
    left = f"{whole('due_timestamp_seconds')} - time()"
    panels = [
        number("Status", "The newest window's verdict.", whole("monitor_status"), width=6).mappings(STATUS),
        number("Window end", "", f"{whole('window_end_timestamp_seconds')} * 1000", width=6).unit("dateTimeAsIso"),
        number("Last check", "Its age.", f"time() - {whole('last_success_timestamp_seconds')}", width=6).unit("s"),
        number("Time until overdue", "By its own schedule.", left, (None, "red"), (0, "green"), width=6).unit("s"),
        open_incidents(f"{{{own}}}").title("Incidents").height(6),
        timeline("Incidents over time", "What each incident sent, for as long as it was open.", incidents)
        .mappings(ALERT)
        .span_nulls(False)
        .height(6),
        listing("Checks that are not ok", "Of every kind and segment.", 12, {"Status": (alarms, VERDICT)}),
        by_pressure(panel(top, "Top features", f"Each feature's drift {multiple}", (12, 10), ranked)),
        by_pressure(timeline("Drift by feature and time", f"Each feature's drift {multiple}", heat)),
        against_thresholds(
            "Score against threshold",
            "The distance stands in for the score where the thresholds are in the feature's own units.",
            f"{features}, {chosen}",
        ),
        lines("Missing share", "Null, NaN and infinite values.", ranged(shares, "{{feature}}: {{side}}")).unit(
            "percentunit"
        ),
        against_thresholds("Joint score", "Change in how a group's columns relate.", joint).height(10),
        listing("Joint drivers", "The columns behind each group's score.", 12, {"Rank": (drivers, {})}, False),
        lines("Rows", "In the live window.", ranged(over_time(f'driftmon_rows{{{own}, side="live"}}', "side"), "rows")),
        lines(
            "Weighted score",
            "The mean of the features' scores by their `importance`. Empty when the config gives none.",
            ranged(over_time(f"driftmon_weighted_score{{{own}}}", "monitor"), "weighted score"),
        ),
    ]
    variables = [
        variable("monitor", "driftmon_monitor_status", "monitor"),
        variable("feature", f"driftmon_score{{{features}}}", "feature", many=True).include_all(False),
    ]
    return page("driftmon-monitor", "driftmon: monitor", variables, panels).annotation(changes(own))


def performance():
    own = 'monitor="$monitor"'
    chosen = f'{own}, feature="$metric", segment=""'

    def metric(kind, side, legend):
        return ranged(over_time(f'driftmon_performance{{{chosen}, kind="{kind}", side="{side}"}}', "feature"), legend)

    estimate = [("live", "estimated"), ("low", "estimate: low"), ("high", "estimate: high")]
    over = lines(
        "Metric over time",
        "Labels are drawn when they came. The estimate is drawn at once, with its 90% interval.",
        metric("performance", "live", "from labels"),
        metric("performance", "reference", "reference"),
        *(metric("estimated_performance", side, legend) for side, legend in estimate),
        width=24,
    ).min(None)
    for query in "BDE":
        over.override_by_query(
            query, [model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [10, 10]})]
        )

    def column(kind, side):
        return now(f'driftmon_performance{{{own}, kind="{kind}", side="{side}"}}', "feature, segment"), {}

    columns = {"Reference": ("performance", "reference"), "From labels": ("performance", "live")}
    columns["Estimated"] = "estimated_performance", "live"
    coverage = ranged(over_time(f"driftmon_label_coverage{{{own}}}", "side"), "{{side}}")
    labelled = now(f"driftmon_labelled_window_end_timestamp_seconds{{{own}}}", "monitor")
    cost = {"Cost": (now(f"driftmon_feature_cost{{{own}}}", "feature"), {})}
    panels = [
        open_incidents(f"{{{own}}}").title("Incidents and their cost").height(6),
        over,
        listing("Metrics", "Of all rows and each segment.", 12, {name: column(*of) for name, of in columns.items()}),
        listing("Cost by feature", "The likely rise in the share of wrong classes, or in absolute error.", 12, cost),
        lines(
            "Label coverage", "In the newest window, and in the newest whose labels are due.", coverage, width=18
        ).unit("percentunit"),
        number("Labelled until", "The end of the newest window with a verdict.", f"{labelled} * 1000", width=6)
        .unit("dateTimeAsIso")
        .height(8),
    ]
    variables = [
        variable("monitor", "driftmon_label_coverage", "monitor"),
        variable("metric", f"driftmon_performance{{{own}}}", "feature"),
    ]
    return page("driftmon-model", "driftmon: model", variables, panels).annotation(changes(own))


def changes(labels):
    """Marks the step in which a model version or a config first appears."""
    info, by = f"driftmon_info{{{labels}}}", "model_version, config"
    earlier = f"max by ({by}) (last_over_time({info}[35d] offset $__interval))"
    marks = dashboard.AnnotationQuery().name("Model or config changes").datasource(SOURCE).enable(True)
    marks.icon_color("blue").expr(f"{over_time(info, by)} unless {earlier}")
    return marks.title_format("Model {{model_version}}").text_format("Config {{config}}")


def document(builder):
    built = builder.build()
    for control in [*built.links, *(built.annotations.list_val or ())]:
        control.placement = None  # the SDK's default hides it in a menu
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


def documents():
    return {"fleet.json": document(fleet()), "monitor.json": document(monitor()), "model.json": document(performance())}


if __name__ == "__main__":
    for name, text in documents().items():
        Path(__file__).with_name(name).write_text(text)
