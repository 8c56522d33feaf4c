"""The one path from data to a result, which compare, check, backtest, fit and shards share. It publishes nothing."""

from driftmon.monitor.fitting import fit
from driftmon.monitor.run import backtest, compare, live_source, rehearse, score_window
from driftmon.monitor.shards import plan_shards, score_shards, summarise_shard

__all__ = [
    "backtest",
    "compare",
    "fit",
    "live_source",
    "plan_shards",
    "rehearse",
    "score_shards",
    "score_window",
    "summarise_shard",
]
