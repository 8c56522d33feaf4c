"""NannyML's side of `benchmarks.model`, which runs this file in NannyML's own environment."""

import json
import sys
from pathlib import Path

import nannyml
import pandas as pd

ROWS = 2000


def census(path):
    reference, analysis, targets = nannyml.load_us_census_ma_employment_data()
    table = pd.concat([reference, analysis.assign(employed=targets["employed"].to_numpy())], ignore_index=True)
    table.astype(dict.fromkeys(table.select_dtypes("category"), str)).to_parquet(path)


def estimate(path):
    whole, about = pd.read_parquet(path), json.loads(path.with_suffix(".json").read_text())
    model, known = about["model"], whole["fault"] == "reference"
    shared = {"y_pred": "prediction", "y_true": model["target"], "chunk_size": ROWS}
    if model["task"] == "regression":
        metric, estimator = "mae", nannyml.DLE(feature_column_names=about["inputs"], metrics=["mae"], **shared)
    else:
        whole = whole.astype({"prediction": str, model["target"]: str}) if model["task"] == "multiclass" else whole
        task = {"problem_type": f"classification_{model['task']}", "y_pred_proba": model["probability"]}
        metric, estimator = "accuracy", nannyml.CBPE(metrics=["accuracy"], **task, **shared)
    live = whole[~known].drop(columns=model["target"]).reset_index(drop=True)
    result = estimator.fit(whole[known]).estimate(live).filter(period="analysis").to_df()
    path.with_suffix(".peer").write_text(json.dumps(result[metric, "value"].tolist()))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        {"census": census, "estimate": estimate}[sys.argv[1]](Path(name))
