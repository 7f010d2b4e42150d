import re
from pathlib import Path

from tercet_llm.client import hosted

ROOT = Path(__file__).parents[2]


def test_no_example_model_is_one_that_its_provider_has_set_an_end_for():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), Path(hosted.__file__)]
    text = " ".join(file.read_text() for file in files)
    examples = set(re.findall(r"\b(?:openai|anthropic)/([a-z][\w.-]*\w)", text))
    table = hosted._litellm().model_cost
    assert examples
    assert {name for name in examples if name not in table or "deprecation_date" in table[name]} == set()
