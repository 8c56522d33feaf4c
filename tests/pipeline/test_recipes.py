import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from driftmon.config import as_monitor

BLOCKS = re.findall(r"```yaml\n(.*?)```", Path(__file__).parents[2].joinpath("docs/recipes.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("block", BLOCKS, ids=range(len(BLOCKS)))
def test_each_recipe_is_valid_in_a_monitor(block):
    recipe = YAML(typ="safe").load(block)
    monitor = as_monitor({"version": 1, "name": "m", "time_column": "date", "reference": "a", "live": "b"} | recipe)
    assert {key.replace("reference", "references") for key in recipe} <= monitor.model_fields_set
