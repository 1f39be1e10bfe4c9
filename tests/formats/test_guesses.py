"""No guess harms a clean table, whatever its names and the order of its rows, and an option overrules each."""

import numpy as np
import pandas as pd
import pytest

from rulewright import CoveringClassifier
from rulewright.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.errors.RulewrightWarning")

N = 120
RNG = np.random.default_rng(0)
MEASURE = np.sort(RNG.choice(90_000, N, replace=False))
LATE = np.arange(N) >= 80


def columns_used(name, column, **attrs):
    X = pd.DataFrame({name: column, "other": 0})
    X.attrs = attrs
    return CoveringClassifier(estimate_precision=False).fit(X, LATE).needed_attributes()


@pytest.mark.parametrize(
    ("name", "column"),
    [
        *((name, MEASURE) for name in ("AMOUNT_PAID", "price_index", "id")),
        *((name, np.arange(N) + 1) for name in ("day", "week_number", "number", "BID")),
        ("referral", np.where(LATE & (np.arange(N) % 4 == 0), "none", np.arange(N).astype(str) + "r")),
    ],
)
def test_neither_a_name_nor_counting_up_makes_an_identifier(name, column):
    assert columns_used(name, column) == [name]


@pytest.mark.parametrize(
    ("name", "step"),
    [("id", 10), *((name, 1) for name in ("CustomerID", "order_id", "Unnamed: 0", "CUSTID", "Serial No."))],
)
def test_a_row_number_is_left_out_in_any_order_unless_it_is_kept(name, step):
    numbers = step * np.concatenate([RNG.permutation(80), 5000 + RNG.permutation(40)])
    assert columns_used(name, numbers) == []
    assert columns_used(name, numbers, keep=name) == [name]


def test_gaps_that_tell_nothing_do_not_keep_an_identifier():
    emails = pd.Series([f"p{row}@example.com" for row in range(N)]).mask(np.arange(N) % 15 == 0)
    assert columns_used("email", emails) == []


def test_a_chosen_type_keeps_an_identifier(read):
    text = pd.DataFrame({"id": range(N), "other": 0, "y": LATE}).to_csv(index=False)
    for options, used in [({}, []), ({"numeric": "id"}, ["id"])]:
        data = read(text, **options)
        assert CoveringClassifier(estimate_precision=False).fit(data.X, data.y).needed_attributes() == used


def shuffles(frame, **options):
    return [
        frame.to_csv(**options),
        *(frame.sample(frac=1, random_state=seed).to_csv(**options) for seed in range(3)),
    ]


@pytest.mark.parametrize("word", ["lump sum", "total loss", "Total", "all"])
@pytest.mark.parametrize("share", [0.2, 0])
def test_a_category_that_says_total_is_data(read, word, share):
    rng = np.random.default_rng(1)
    kind = np.where(rng.random(300) < share, word, "other")
    frame = pd.DataFrame({"kind": [*kind[1:], word], "children": rng.poisson(1, 300), "y": ["p", "q"] * 150})
    assert [len(read(text)) for text in shuffles(frame, index=False)] == [300] * 4


@pytest.mark.parametrize(("amount", "n_others"), [(1, 4), (3, 12)])
def test_set_amounts_whose_sums_agree_are_no_totals(read, amount, n_others):
    assert len(read("kind,x,y\n" + f"total loss,{amount},p\n" * 4 + "dent,1,q\n" * n_others)) == 4 + n_others


@pytest.mark.parametrize(
    "totals",
    [
        ["Total"],
        [""],
        ["North total", "South total"],
        ["Subtotal", "Subtotal", "Total"],
        ["a Sum", "b Sum", "All"],
    ],
)
def test_totals_are_left_out_wherever_they_stand(read, totals):
    frame = pd.DataFrame({"shop": ["a", "b"] * 10, "stock": range(20), "sold": np.arange(20) % 7})
    parts = {1: [frame], 2: [frame[:8], frame[8:]], 3: [frame[:8], frame[8:], frame]}[len(totals)]
    sums = pd.DataFrame([part[["stock", "sold"]].sum() for part in parts]).assign(shop=totals)
    for text in shuffles(pd.concat([frame, sums]), index=False):
        assert len(read(text, target_type="number")) == 20
        assert len(read(text, target_type="number", all_rows=True)) == 20 + len(totals)


def test_one_sum_beside_zeros_makes_no_total(read):
    assert len(read("kind,x,y\nrare,0,2\nu,1,0\nu,3,1\nu,0,1\n", target_type="number")) == 4


def test_a_row_of_means_is_known_by_its_label(read):
    assert read("shop,x,y\nTotal,2.5,0.5\n" + "a,2,1\nb,3,0\n" * 3).classes == ("1", "0")
    assert read("shop,x,y\nTotal,2.5,-\n" + "a,2,p\nb,3,q\n" * 3).classes == ("p", "q")
    assert len(read("x,y\n1,total loss\n" + "2,dent\n3,scratch\n" * 3)) == 7


def test_a_header_above_an_index_is_no_title(read):
    assert read(",a,y\nr0,odd,rare\n" + "".join(f"r{row},u,p\n" for row in range(1, 9))).target == "y"


def test_an_index_of_stacked_frames_is_left_out_in_any_order(read):
    frame = pd.DataFrame({"x": np.arange(20) % 3, "y": ["p", "q"] * 10})
    for text in shuffles(pd.concat([frame, frame[:12]])):
        assert list(read(text).X) == ["x"]
        assert list(read(text, numeric="x0").X) == ["x0", "x"]
    assert list(read(frame.set_axis([*range(1, 11)] * 2).to_csv()).X) == ["x0", "x"]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("region,churn", "north,churn\nsouth,stay\nnorth,stay\nsouth,churn\n"),
        ("400,410,420,kind", "5,6,2,a\n8,2,1,b\n1,1,9,a\n3,9,4,b\n"),
        ("region,2024,kind", "n,6,a\ns,2,b\nn,1,a\ns,9,b\n"),
        ("0,1,2,3", "0,1,2,3\n0,1,0,0\n1,0,2,3\n0,1,2,3\n"),
    ],
)
def test_any_names_are_a_header_and_no_row_is_lost(read, header, rows):
    dataset = read(f"{header}\n{rows}")
    assert ([*dataset.X, dataset.target], len(dataset)) == (header.split(","), 4)


def test_a_row_that_has_the_name_of_the_target_is_the_header(read):
    content = "smoker,married,default\n" + "smoker,single,paid\nnever,married,default\n" * 3
    assert list(read(content, target="default").X) == ["smoker", "married"]


@pytest.mark.parametrize(("labels", "classes"), [("None 1 2", ("None", "1", "2")), ("None 0 1", ("0", "1"))])
def test_the_label_none_is_a_class_where_it_stands_for_zero(read, labels, classes):
    content = "a,y\n" + "".join(f"5,{label}\n" for label in labels.split() * 3)
    dataset = read(content)
    assert dataset.classes == classes
    assert ("--missing None" if "None" in classes else "--nominal y") in dataset.warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        "bills,desk 1\nbugs,desk 2\n" * 4,
        "1,2,3\n7,4,0\n3,9,1\n",
        "7,rare,a\n" + "1,u,a\n2,v,b\n" * 3,
        "sex,smoker,married,default\n" + "m,smoker,single,paid\nf,never,married,default\n" * 3,
    ],
)
def test_a_first_row_that_may_be_either_is_asked_about(read, content):
    with pytest.raises(DataError, match=r"line 1.*--header or --no-header"):
        read(content)
    assert len(read(content, header=False)) == content.count("\n")
    assert read(content, header=True).target == content.split("\n")[0].split(",")[-1]


@pytest.mark.parametrize(
    ("content", "name", "options", "n_guessed", "n_told"),
    [
        ("y,a,b\np,1,2\nq,3,4\n\nr,,\n", "data.csv", {"all_rows": True, "target": "y"}, 2, 3),
        ("a,y\nu,p\na,y\nv,q\n", "data.csv", {"all_rows": True, "header": True}, 2, 3),
        ("a\ty\nc\td\n1\tp\n2\tq\n", "data.tab", {"all_rows": True, "nominal": "a", "header": True}, 2, 3),
        ("p,,\nq,1,2\np,3,4\n", "data.csv", {"skip_rows": 0, "header": False, "target": "x0"}, 2, 3),
    ],
)
def test_an_option_keeps_the_rows_that_are_passed_over(read, content, name, options, n_guessed, n_told):
    others = {key: value for key, value in options.items() if key not in ("all_rows", "skip_rows")}
    assert (len(read(content, name, **others)), len(read(content, name, **options))) == (n_guessed, n_told)


def test_only_the_ending_tab_speaks_of_orange(read):
    assert len(read("a,b\nt,t\nf,t\nt,f\nf,f\n", "data.table.csv")) == 4


@pytest.mark.parametrize(
    ("texts", "options", "guessed", "told"),
    [
        (["'x'", "'z'"], {"quote": '"'}, "x", "'x'"),
        (["NA", '"EU"'], {"quote": '"'}, None, "NA"),
        (["007", "12"], {"numeric": "a"}, "007", 7),
        (["1.10", "1.1"], {"nominal": "a"}, 1.1, "1.10"),
        (["None", "1"], {"nominal": "a"}, None, "None"),
        (["10.11.12", "10.11.13"], {"nominal": "a"}, pd.Timestamp("2012-11-10"), "10.11.12"),
        (["1.234", "2.345"], {"decimal": ","}, 1.234, 1234),
        (["123 456", "234 567"], {"nominal": "a"}, 123456, "123 456"),
        (["12%", "7%"], {"percent": "fraction"}, 12, 0.12),
    ],
)
def test_an_option_overrules_the_guess_about_a_cell(read, cells, texts, options, guessed, told):
    content = f"a,y\n{texts[0]},0\n{texts[1]},1\n"
    assert [cells(read(content, **given))["a"][0] for given in ({}, options)] == [guessed, told]


def test_chosen_labels_keep_their_full_stop(read):
    assert read("1,Inc.\n2,Ltd.\n3,Inc.\n", nominal="x1").classes == ("Inc.", "Ltd.")


@pytest.mark.parametrize("ending", ["", ".0", ".00", ",0"])
def test_a_count_may_be_written_with_a_point(read, ending):
    counts = [0] * 30 + [1] * 8 + [2, 2, 3]
    content = "a;y\n" + "".join(f"{row % 3};{count}{ending}\n" for row, count in enumerate(counts))
    assert read(content, target_type="auto").y.tolist() == counts
    assert len(read(content, target_type="classes").classes) == 4
