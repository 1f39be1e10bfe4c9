"""Reading a file for a model, whose columns and options settle what the file leaves open."""

import json
import warnings
from datetime import datetime

import pytest

from rulewright.data import Attribute
from rulewright.errors import DataError
from rulewright_formats import prediction
from rulewright_formats.names import Expected

pytestmark = pytest.mark.usefixtures("both_parsers")

MODEL = (Attribute("size"), Attribute("code", ("01", "1", "NA")), Attribute("day", is_date=True))
NEEDED = {"size", "code"}


def read_for_model(path, attributes, needed, target, remembered=None, **options):
    expected = Expected(attributes, needed, target, remembered=remembered or {})
    rows = prediction.read_for_model(path, expected, **options)
    return rows.table, None if rows.labels is None else list(rows.labels), rows.weights


@pytest.fixture
def predict(save, cells):
    def predict(content, attributes=MODEL, needed=NEEDED, target="y", **options):
        table, labels, _ = read_for_model(save(content), attributes, needed, target, **options)
        return cells(table), labels

    return predict


def test_columns_match_by_name_and_others_are_not_parsed(predict):
    content = "Export\ny,Code,day,other,size\n01,1,junk,1.5,NA\n,NA,junk,oops,2\n"
    assert predict(content) == ({"size": [None, 2], "code": ["1", "NA"]}, ["01", None])


def test_each_row_alone_reads_as_in_the_batch(predict):
    rows = ["1.234,01,2024-01-02", ",1,", ",,", "NA,new,14/03/2024", "007,NA,?"]
    needed = {*NEEDED, "day"}
    batch, labels = predict("\n".join(["size,code,day", *rows]), needed=needed)
    assert (labels, batch["size"], batch["day"][3]) == (
        None,
        [1.234, None, None, None, 7],
        datetime(2024, 3, 14),
    )
    for number, row in enumerate(rows):
        alone = {name: [column[number]] for name, column in batch.items()}
        assert predict(f"size,code,day\n{row}\n", needed=needed)[0] == alone


def test_other_rows_do_not_change_what_a_number_means(predict):
    with pytest.raises(DataError, match="--decimal"):
        predict("size\tcode\n1.234\t1\n2,5\t1\n")


def test_unseen_categories_are_appended(save):
    table = read_for_model(save("code\nnew\n1\nnew\n"), MODEL, {"code"}, "y")[0]
    assert (table.attributes[0].values, table.column("code").tolist()) == (
        ("01", "1", "NA", "new"),
        [3, 1, 3],
    )


def test_categories_of_a_model_from_python(predict):
    model = Attribute("a", (False, True)), Attribute("b", (1, 2)), Attribute("c", ("true", "?"))
    found, _ = predict("a,b,c\nTRUE,2.0,TRUE\nfalse,NA,?\n", model, {"a", "b", "c"})
    assert found == {"a": [True, False], "b": [2, None], "c": ["true", "?"]}


def test_a_file_without_a_header_matches_by_position(predict):
    assert predict("5,01,\n") == ({"size": [5], "code": ["01"]}, None)
    assert predict("5,01,2024-01-02,y\n")[1] == ["y"]
    learnt_without_header = Attribute("x1"), Attribute("x2")
    assert predict("p,5,6\n", learnt_without_header, {"x2"}, "x0") == ({"x2": [6]}, ["p"])


def test_a_single_column(predict):
    assert predict("size\n1,5\n2,25\n", needed={"size"})[0] == {"size": [1.5, 2.25]}
    assert predict('code\nto be seen\n""\n1\n', needed={"code"})[0] == {"code": ["to be seen", None, "1"]}


def test_arff_keeps_its_weights_and_unlabelled_rows(save, cells):
    content = "@relation r\n@attribute code real\n@attribute y {p}\n@data\n01,?,{2}\n1,p\n"
    table, labels, weights = read_for_model(save(content), MODEL, {"code"}, "y")
    assert (cells(table), labels, weights.tolist()) == ({"code": ["01", "1"]}, [None, "p"], [2, 1])


def test_the_weights_of_the_training_file_hold_for_labelled_rows(save):
    def weights(content):
        return read_for_model(save(content), MODEL, {"size"}, "y", remembered={"weight": "n"})[2]

    assert weights("size,n,y\n1,3,p\n2,,\n").tolist() == [3, 0]
    assert weights("size,n\n1,3\n") is None
    with pytest.raises(DataError, match="line 2, column 'n': the weight is missing"):
        weights("size,n,y\n1,,p\n")


def test_a_model_without_conditions_still_gets_its_rows(save):
    assert len(read_for_model(save("size,code\n1,1\n2,1\n"), MODEL, set(), "y")[0]) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sise,code\n1,1\n", "lacks the column 'size'.*Did you mean 'sise'"),
        ("a,b,c\n1,1,1\n", "lacks the column 'size'"),
        ("1,1\n2,1\n", "cannot be matched by position"),
        ("size,code\nbig,1\n", "line 2, column 'size': 'big' is not a number"),
    ],
)
def test_errors(predict, content, message):
    with pytest.raises(DataError, match=message):
        predict(content)


@pytest.mark.parametrize(
    ("training", "options", "new", "expected"),
    [
        ("a,y\n01/02/2024,p", {"date_format": "%m/%d/%Y"}, "a\n01/02/2024", [datetime(2024, 1, 2)]),
        ("a,y\n13/02/2024,p", {}, "a\n01/02/2024", [datetime(2024, 2, 1)]),
        ("a,y\n13/02/2024,p", {}, "a\n01/02/2024\n01/13/2024", [datetime(2024, 1, 2), datetime(2024, 1, 13)]),
        ("a,y\n24/01/13,p", {"date_format": "%y/%m/%d"}, "a\n24/01/02", [datetime(2024, 1, 2)]),
        ("a,y\n20240113,p", {"date_format": "%Y%m%d", "dates": "a"}, "a\n20240102", [datetime(2024, 1, 2)]),
        ("a;y\n1.234;p", {"decimal": ","}, "a;y\n1.234;p", [1234]),
        ("a\ty\n1.234\tp", {"decimal": ","}, "a\ty\n1.234\tp", [1234]),
        ("a;y\n1,5;p", {}, "a;y\n1,234;p", [1.234]),
        ("a;y\n1,5;p", {}, "a,y\n1.234,p", [1.234]),
        ("a;y\n1.234;p", {"decimal": "."}, "a;y\n1.234;p", [1.234]),
        ('a,y\n"1,234",p', {"thousands": ","}, 'a,y\n"1,234",p', [1234]),
        ("a:y\n1:p", {"separator": ":"}, "y:a\np:2", [2]),
        ("a:y\n1:p", {"separator": ":"}, "y,a\np,2", [2]),
        ("a,y\n-1,p\n1,q", {"missing": "a=-1"}, "a\n-1\n2", [None, 2]),
        ("x,y\nx,y\na,y\n1,p", {"skip_rows": 2}, "a,y\n1,p\n2,p\n3,p", [1, 2, 3]),
        ("u,v\n1,p", {"skip_rows": 1, "header": False}, "u,v\n2,p", [2]),
        ("u,v\n1,p", {"skip_rows": 1, "header": False}, "1,p\n2,p", [1, 2]),
        ("a,y\nдж,p".encode("cp1251"), {"encoding": "cp1251"}, "a\nдж".encode("cp1251"), ["дж"]),
        ("a,y\nдж,p".encode("cp1251"), {"encoding": "cp1251"}, "a\nдж", ["дж"]),
    ],
)
def test_what_a_model_remembers_settles_doubts_and_no_more(read, predict, training, options, new, expected):
    dataset = read(training, **options)
    remembered, name = json.loads(json.dumps(dataset.reading)), dataset.attributes[0].name
    assert predict(new, dataset.attributes, {name}, dataset.target, remembered=remembered)[0] == {
        name: expected
    }


@pytest.mark.parametrize(
    ("training", "new", "warning"),
    [
        ("12%", "12", None),
        ("12%", "0.12%", None),
        ("0.9%", "0.5", None),
        ("12", "0.12", None),
        ("0.12", "12%", "12% is read as 12.*--percent fraction"),
    ],
)
def test_per_cent_signs_that_training_lacked_give_a_warning(read, predict, training, new, warning):
    dataset = read(f"a,y\n{training},p\n")
    with pytest.warns(match=warning) if warning else warnings.catch_warnings(action="error"):
        predict(f"a\n{new}\n", dataset.attributes, {"a"}, remembered=dataset.reading)


def test_models_that_learnt_what_is_now_read_otherwise(predict):
    model = Attribute("x0"), Attribute("soil", ("NA", "clay")), Attribute("b", ("FALSE", "TRUE"))
    found, _ = predict('"","soil","b"\n"1",NA,true\n"2","clay",false\n', model, {"x0", "soil", "b"})
    assert found == {"x0": [1, 2], "soil": ["NA", "clay"], "b": ["TRUE", "FALSE"]}
    assert predict("a,y\n'u',p\n", [Attribute("a", ("'u'",))], {"a"})[0] == {"a": ["'u'"]}


@pytest.mark.parametrize(
    ("rows", "n_kept"),
    [
        (["a,1", "b,2", "c,3"], 3),
        (["dent,12", "scratch,16", "total loss,30"], 3),
        (["a,12", "b,16", "Total,28"], 2),
        ([*(f"a,{size}" for size in range(1, 12)), ",66"], 11),
        ([*(f"a,{size}00" for size in range(1, 12)), "Total,6602"], 11),
        ([*(f"a,{size}00" for size in range(1, 12)), "total loss,6500"], 12),
    ],
)
@pytest.mark.filterwarnings("ignore:.*totals are left out")
def test_a_small_batch_loses_only_a_certain_total(save, rows, n_kept):
    file = save("\n".join(["code,size", *rows]))
    assert len(read_for_model(file, MODEL, {"code", "size"}, "y")[0]) == n_kept
