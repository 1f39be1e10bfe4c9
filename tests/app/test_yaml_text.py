import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright import RulewrightError
from rulewright_app.yaml_text import parse_yaml

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}x]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("no", "no"),
        ("on", "on"),
        ("false", False),
        ("1e-3", 0.001),
        ("010", "010"),
        ("50_000", 50_000),
        ("1:30", "1:30"),
        ("2024-01-02", "2024-01-02"),
        ("'1'", "1"),
        ("~", None),
        ("{<<: {a: 1, b: 2}, b: 3}", {"a": 1, "b": 3}),
    ],
)
def test_values(text, value):
    assert repr(parse_yaml(f"key: {text}", "e.yaml").data["key"]) == repr(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3.*'a' is given twice, first on line 1"),
        ("a: {use:ripper}", "line 1.*colon needs a space"),
        ("a: 1\n---\na: 2", "line 2.*second document"),
        ("a:\n  - b: 1\n  c: 2", "line 3.*block that begins on line 2"),
        ("a: b: c", "line 1.*in quotes"),
        ("a:\n\t- b", "line 2.*not tabs"),
        ('a: "C:\\data"', "single quotes"),
        ("a: !!python/object/apply:os.getcwd []", "not supported"),
        ("a: &a [*a]", "limit of 30 levels"),
        ("[" * 100_000, "limit of 30 levels"),
        (BOMB, "limit of 100,000"),
    ],
    ids=lambda value: value[:20],
)
def test_errors(text, message):
    with pytest.raises(RulewrightError, match=f"e.yaml.*{message}"):
        parse_yaml(text, "e.yaml")


@given(st.text("ab1 :-[]{},&*!<\n\"'\\#%\0", max_size=30))
def test_any_text_gives_data_or_names_the_file(text):
    try:
        assert parse_yaml(text, "e.yaml").source == "e.yaml"
    except RulewrightError as error:
        assert str(error).startswith("e.yaml")


def test_the_table_of_plain_values_in_the_docs(root):
    page = (root / "docs/experiments.md").read_text(encoding="utf-8")
    words, numbers, texts = page.split("| Read as |\n")[1].splitlines()[1:4]
    for row, types in [(words, (bool, type(None))), (numbers, (int, float)), (texts, (str,))]:
        for written in row.split("`")[1::2]:
            assert type(parse_yaml(f"key: {written}", "e.yaml").data["key"]) in types, written
