"""ARFF files as Weka and KEEL write them."""

from datetime import datetime

import pytest

from rulewright.errors import DataError

pytestmark = pytest.mark.usefixtures("both_parsers")

HEAD = (
    "@relation r\n@attribute size numeric\n@attribute soil {clay,'wet sand'}\n@attribute y {a,b,c}\n@data\n"
)


@pytest.mark.parametrize(
    "content",
    [
        HEAD + "1.5,clay,b\n0,'wet sand',a\n",
        HEAD + "1.5 clay\tb\n\n% it's a comment\n'0' , \"wet sand\" ,a, % \"one more\n",
        HEAD + "{0 1.5, 2 b}\n{1 'wet\\040sand'}",
        HEAD.replace("numeric", "INTEGER [0, 9] % cm").replace("@attribute", " @Attribute\t")
        + "15e-1,clay,b\r0,'wet sand',a\r",
        "% note\n" + HEAD.replace(" {clay,", "{ clay\n  ") + "1.5,,clay,b\n0,'wet sand',a\n",
    ],
)
def test_forms_of_the_same_file(read, cells, content):
    dataset = read(content, "any.txt")
    assert cells(dataset) == {"size": [1.5, 0], "soil": ["clay", "wet sand"]}
    assert (dataset.classes, list(dataset.y), dataset.weights) == (("a", "b", "c"), ["b", "a"], None)


def test_weights_follow_their_rows(read):
    dataset = read(HEAD + "1,clay,a,{3}\n2,clay,?,{9}\n3,clay,b\n{0 4}, {0.5}\n")
    assert dataset.weights.tolist() == [3, 1, 0.5]


def test_dates_strings_and_quoted_question_marks(read, cells):
    head = "@relation r\n@attribute day date yyyyMMdd\n@attribute at date\n@attribute note string\n"
    rows = "20240102,2024-01-02T03:04:05,'?',a\n?,?,?,a\n{2 ' 5% {x},\\n', 3 a}\n"
    assert cells(read(head + "@attribute y {a}\n@data\n" + rows)) == {
        "day": [datetime(2024, 1, 2), None, datetime(1970, 1, 1)],
        "at": [datetime(2024, 1, 2, 3, 4, 5), None, datetime(1970, 1, 1)],
        "note": ["?", None, " 5% {x},\n"],
    }


def test_options_overrule_declarations(read, cells):
    dataset = read(HEAD + "1.0,clay,a\n2,'wet sand',b\n", nominal="size", missing="clay")
    assert cells(dataset) == {"size": ["1.0", "2"], "soil": [None, "wet sand"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD, "no rows"),
        (HEAD.removesuffix("@data\n"), "ends before @data"),
        (HEAD.replace("soil", "size"), "line 3.*declared twice"),
        (HEAD.replace("numeric", "float"), "line 2.*unknown type"),
        (HEAD.replace("numeric", "relational"), "flat table"),
        (HEAD.replace("c}", "c"), "line 4.*between one"),
        (HEAD + "1,clay,a,b", "line 6: 4 value"),
        (HEAD + "1,,a", "line 6, column 'soil'.*empty"),
        (HEAD + "1,clay,a\n1 2,clay,a", "line 7, column 'size'"),
        (HEAD + "1,Clay,a", "Did you mean 'clay'"),
        (HEAD + "1,'clay,a", "quote is not closed"),
        (HEAD + "1,clay,a,{-1}", "weight"),
        (HEAD + "{99999999999999999999 1}", "not an index from 0 to 2"),
        (HEAD + "{0 1, 0 2}", "twice"),
        (HEAD + "{0 1, 2", "sparse row"),
    ],
)
def test_errors(read, content, message):
    with pytest.raises(DataError, match=rf"data\.arff.*{message}"):
        read(content, "data.arff")


def test_a_small_sparse_file_cannot_claim_a_huge_table(read):
    head = "".join(f"@attribute a{number} real\n" for number in range(2_000))
    with pytest.raises(DataError, match="limit is 200,000,000"):
        read(f"@relation r\n{head}@data\n" + "{}\n" * 100_001)


@pytest.mark.parametrize(
    ("pattern", "text", "moment"),
    [
        ("dd.MM.yy", "02.01.65", datetime(1965, 1, 2)),
        ("yyMMdd", "240102", datetime(2024, 1, 2)),
        ("HH:mm:ss.S", "03:04:05.5", datetime(1970, 1, 1, 3, 4, 5, 5000)),
        ("d MMM", "2 Jan", datetime(1970, 1, 2)),
        ("EEE MMM d h:mm a z yyyy", "Tue Jan 2 12:30 AM PST 2024", datetime(2024, 1, 2, 8, 30)),
        ("yyyy-MM-dd HH:mm Z", "2024-01-02 03:00 +0130", datetime(2024, 1, 2, 1, 30)),
    ],
)
def test_dates_are_wekas(read, cells, pattern, text, moment):
    content = f"@relation r\n@attribute at date '{pattern}'\n@attribute y {{a}}\n@data\n'{text}',a\n"
    assert cells(read(content))["at"] == [moment]


def test_keel_names_inputs_and_outputs(read, cells):
    head = HEAD.replace("@data", "@inputs size\n@outputs soil\n@data")
    dataset = read(head + "<null>, clay, a\n2, clay, b\n", "data.dat")
    assert (cells(dataset), dataset.target) == ({"size": [None, 2]}, "soil")
