import pytest

from tercet_core import InputError, TercetError
from tercet_llm import Prompts


@pytest.fixture
def own(tmp_path):
    folder = tmp_path / "own"
    folder.mkdir()
    (folder / "ask.md").write_text('{% include "rules.md" %}\nRead: {{ request }}\n')
    (folder / "rules.md").write_text("Be brief.\n")
    return folder


@pytest.fixture
def override(tmp_path):
    (tmp_path / "override").mkdir()
    return tmp_path / "override"


def test_values_stay_text(own):
    assert Prompts(own).render("ask.md", request="{{ 1 + 1 }} <b>") == "Be brief.\nRead: {{ 1 + 1 }} <b>"


def test_an_include_honours_the_override_however_it_was_saved(own, override):
    (override / "rules.md").write_text("Sei kürzer.\r\n", encoding="utf-8-sig")
    assert Prompts(own, override).render("ask.md", request="x") == "Sei kürzer.\nRead: x"


def test_latex_is_kept_and_comments_and_tags_leave_no_lines(own):
    (own / "a.md").write_text(
        "<!-- why -->\n\\def\\v#1{#1}\n  {% for n in name %}\n- {{ n }}\n  {% endfor %}\n"
    )
    assert Prompts(own).render("a.md", name="ab") == "\\def\\v#1{#1}\n- a\n- b"


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        ("{% if %}", "not a valid template"),
        ("{{ reqest }}", "'reqest' is undefined. Its variables are: request"),
        ("{{ request.__class__.__name__ }}", "unsafe"),
        ("{{ 1 / 0 }}", "division by zero"),
        ('{% include "gone.md" %}', "no template 'gone.md'"),
        ('{% include "../own/ask.md" %}', "no template"),
    ],
)
def test_a_broken_override_is_named_with_its_line(own, override, broken, complaint):
    (override / "rules.md").write_text(f"Fine.\n{broken}\n")
    with pytest.raises(InputError, match=rf"override.rules\.md, line 2: .*{complaint}"):
        Prompts(own, override).render("ask.md", request="x")


def test_a_fault_in_a_built_in_template_is_not_blamed_on_the_user(own, override):
    with pytest.raises(TercetError, match=r"ask\.md, line 2") as caught:
        Prompts(own, override).render("ask.md")
    assert not isinstance(caught.value, InputError)


def test_a_missing_override_folder_is_refused(own, tmp_path):
    with pytest.raises(InputError, match="gone: no such folder"):
        Prompts(own, tmp_path / "gone")
