"""A monitor's settings: their models, and reading them from YAML or Python. No numerical library is imported."""

from driftmon.config.document import Problem, refusal
from driftmon.config.load import Inspection, as_monitor, inspect_monitor, load_monitor, monitor_files, parse_settings
from driftmon.config.model import (
    AssetSchedule,
    Event,
    Export,
    Monitor,
    NamedAsset,
    Pushgateway,
    Ready,
    Reference,
    Shards,
    Side,
    json_schema,
)
from driftmon.config.names import match_columns, nearest
from driftmon.config.rules import Key
from driftmon.config.settings import (
    MAX_FEATURES,
    NEED_PROBABILITY,
    Feature,
    Figure,
    JointGroup,
    Model,
    Settings,
    Thresholds,
)
from driftmon.config.values import Where

__all__ = [
    "MAX_FEATURES",
    "NEED_PROBABILITY",
    "AssetSchedule",
    "Event",
    "Export",
    "Feature",
    "Figure",
    "Inspection",
    "JointGroup",
    "Key",
    "Model",
    "Monitor",
    "NamedAsset",
    "Problem",
    "Pushgateway",
    "Ready",
    "Reference",
    "Settings",
    "Shards",
    "Side",
    "Thresholds",
    "Where",
    "as_monitor",
    "inspect_monitor",
    "json_schema",
    "load_monitor",
    "match_columns",
    "monitor_files",
    "nearest",
    "parse_settings",
    "refusal",
]
