import json
import re
from pathlib import Path

from driftmon.result import Result

PAGE = (Path(__file__).parents[2] / "docs" / "result.md").read_text(encoding="utf-8")


def test_the_documented_result_has_every_key_and_each_is_explained():
    example = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])
    assert Result.from_dict(example).to_dict() == example
    assert {*example, *example["checks"][0]} <= set(re.findall(r"^\| `(\w+)` \|", PAGE, re.MULTILINE))
