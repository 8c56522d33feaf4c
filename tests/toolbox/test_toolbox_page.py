import doctest
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "toolbox.md"


def test_the_examples_in_the_docs_give_what_they_show():
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(examples, {}, PAGE.name, str(PAGE), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert failed == 0
    assert attempted > 20
