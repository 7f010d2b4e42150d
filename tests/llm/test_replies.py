import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_llm import code_block
from tercet_llm.client.replies import json_text, without_thinking

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=50)
awkward = st.lists(
    st.sampled_from(["{", "}", "[", "]", '"', "\\", "```", "json", "\n", "<think>", "a:", " "])
)
awkward_text = awkward.map("".join) | st.text()
values = st.recursive(
    st.none() | st.integers() | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=5,
)
wrappers = [
    "%s",
    "```json\n%s\n```",
    "Here: %s. Done {ok}",
    '<think>{"a": 1}</think>%s',
    "hm</think>\n%s\nBye",
]


@seeded
@given(
    st.dictionaries(awkward_text, values, max_size=3), st.sampled_from(wrappers), st.sampled_from([None, 2])
)
def test_any_object_survives_any_wrapping(value, wrapper, indent):
    assert json.loads(json_text(without_thinking(wrapper % json.dumps(value, indent=indent)))) == value


@seeded
@given(awkward_text)
def test_no_reply_makes_a_parser_raise(reply):
    assert len(json_text(without_thinking(reply))) <= len(reply)
    assert len(code_block(reply, "json") or "") <= len(reply)


@pytest.mark.parametrize(
    "broken", ['{"rules": [{"min": 1}], }', '{"rules": [\n{"min": 1}, ', '{rules: [{"min": 1}]}']
)
def test_a_sound_part_of_a_broken_value_is_not_taken_for_the_answer(broken):
    assert json_text(f"Here: {broken}") == broken


def test_a_draft_does_not_stand_in_for_a_correction_that_is_cut_off():
    assert json_text('{"max": 1}\nNo, rather:\n{"max": 25') == '{"max": 25'


def test_of_a_draft_and_a_correction_the_correction_counts():
    assert json_text('{"a": 1, "b": 1}\nNo, rather:\n{"a": 2}\nwithout {"b": 1000000}.') == '{"a": 2}'


def test_a_closing_tag_inside_a_json_string_is_kept():
    assert without_thinking('{"tag": "</think>"}') == '{"tag": "</think>"}'


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("```python\na = 1\n```\nBetter:\n```python\na = 2\n```\n```sh\nls\n```", "a = 2"),
        ("```Py\r\na = 1\r\n```", "a = 1"),
        ("1. Run:\n   ```python\n   if a:\n       b()\n   ```", "if a:\n    b()"),
        ('````python\na = """\n```\n"""\n````', 'a = """\n```\n"""'),
        ('```python\ndef f():\n    """\n    ```\n    """\n```', 'def f():\n    """\n    ```\n    """'),
        ("```python\na = 1\n```\nBetter:\n```python\na = ", None),
        ("```\na = 1\n```", None),
        ("a = 1", None),
    ],
)
def test_code_block_is_the_last_whole_block_of_the_language(reply, code):
    assert code_block(reply) == code
