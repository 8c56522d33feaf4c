"""A monitor's settings: their models, and reading them from YAML or Python. No numerical library is imported."""

from driftmon.config.load import as_monitor, load_monitor, monitor_files, parse_settings
from driftmon.config.model import AssetSchedule, Event, Export, Monitor, Pushgateway, Ready, Reference, Shards, Side
from driftmon.config.names import match_columns, nearest
from driftmon.config.settings import MAX_FEATURES, Feature, Figure, JointGroup, Settings, Thresholds
from driftmon.config.values import Where

__all__ = [
    "MAX_FEATURES",
    "AssetSchedule",
    "Event",
    "Export",
    "Feature",
    "Figure",
    "JointGroup",
    "Monitor",
    "Pushgateway",
    "Ready",
    "Reference",
    "Settings",
    "Shards",
    "Side",
    "Thresholds",
    "Where",
    "as_monitor",
    "load_monitor",
    "match_columns",
    "monitor_files",
    "nearest",
    "parse_settings",
]
