"""CSV files as people and programs write them: what is read, what is refused, and what is warned of."""

import gzip
from datetime import datetime

import pytest

from rulewright import RulewrightWarning, read_dataset
from rulewright.errors import DataError
from rulewright_formats import splitting, text

pytestmark = pytest.mark.usefixtures("both_parsers")

CLEAN = "height,cost,soil,thrives\n12.5,1200,clay,yes\n-3.25,15,café,no\n9,2500000,clay,yes\n4,7,café,no\n"
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "an empty line after each": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "separate accent": CLEAN.replace("é", "e\u0301", 1),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "stray spaces": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.replace("12.5", '"12,5"').replace("-3.25", '"-3,25"'),
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("2500000", "2.500.000"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("2500000", '"25,00,000"'),
    "currency": CLEAN.replace("1200", '"$1,200"').replace(",15,", ",$15,"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "sep line": "sep=;\n" + EUROPEAN,
    "titles": "Survey, spring\nExported today\n\n" + CLEAN,
    "padded titles": "Survey,,,\nExported,2024-01-02,,\n,,,\n" + CLEAN,
    "group names": "Plant,,Site,\n" + CLEAN,
    "empty rows": "\n".join([HEADER, "", *ROWS[:2], ",,,", "  ", *ROWS[2:], ",,,", ""]),
    "empty columns": "".join("," + line.replace(",", ",,", 1) + ",,\n" for line in CLEAN.splitlines()),
    "trailing separators on rows only": "\n".join([HEADER, *(row + "," for row in ROWS)]),
}


@pytest.mark.parametrize("form", SAME)
def test_an_ordinary_file_reads_as_the_clean_one(read, cells, form):
    dataset = read(SAME[form])
    assert cells(dataset) == {
        "height": [12.5, -3.25, 9, 4],
        "cost": [1200, 15, 2500000, 7],
        "soil": ["clay", "café"] * 2,
    }
    assert (dataset.target, dataset.classes, dataset.warnings) == ("thrives", ("yes", "no"), ())
    assert read(SAME[form], **dataset.guesses).checksum() == dataset.checksum()


@pytest.mark.parametrize(
    ("content", "header", "rows"),
    [
        ("\n".join(ROWS), False, 4),
        ("12,5;3,25;yes\n3,25;1,5;no\n9,75;4,5;yes\n", False, 3),
        ("sunny,weak,no\nrain,weak,yes\nsunny,strong,no\n", False, 3),
        ("1,?,?,a\n2,3,x,b\n4,5,y,a\n", False, 3),
        ("sky,wind,play\nrain,weak,yes\nsunny,strong,no\n", True, 2),
        ("0,1,2,3\n5,6,7,1\n8,2,1,0\n", True, 2),
        ("2019,2020,kind\n5,6,a\n8,2,b\n1,1,a\n3,9,b\n", True, 4),
        (",a,b\n0,1.5,x\n1,2.5,y\n", True, 2),
    ],
)
def test_the_header_is_guessed_and_can_be_set(read, content, header, rows):
    dataset = read(content)
    assert (dataset.guesses["header"], len(dataset)) == (header, rows)
    if not header:
        assert len(read(content, header=True)) == rows - 1


def test_na_is_missing_only_among_numbers_and_codes_stay_as_typed(read, cells):
    dataset = read("size,region,zip,grade\nNA,NA,01234,01\n2,EU,99501,1.10\nnull,,?,1.1\n")
    assert cells(dataset) == {
        "size": [None, 2, None],
        "region": ["NA", "EU", None],
        "zip": ["01234", "99501", None],
    }
    assert dataset.classes == ("01", "1.10", "1.1")


def test_column_options(read, cells):
    content = "id,y,a,b,c\nk,p,1,007,-999.0\nl,q,2,8,none given\nm,p,3,9,4\n"
    dataset = read(
        content, target="Y", ignore="id", nominal=["a"], numeric="b", missing=["none given", "-999"]
    )
    assert cells(dataset) == {"a": ["1", "2", "3"], "b": [7, 8, 9], "c": [None, None, 4]}
    assert dataset.target == "y"


@pytest.mark.parametrize(
    "texts",
    [
        ("2024-01-02", "2024-03-14T09:30:00Z"),
        ("02/01/2024", "14/03/2024 09:30"),
        ("1/2/24", "3/14/24 9:30 AM"),
        ("02.01.2024", "14.03.2024 09:30:00"),
        ("2 Jan 2024", '"March 14, 2024 11:30+02:00"'),
    ],
)
def test_dates(read, cells, texts):
    dataset = read(f"when,y\n{texts[0]},a\n{texts[1]},b\nNA,a\n")
    assert cells(dataset)["when"] == [datetime(2024, 1, 2), datetime(2024, 3, 14, 9, 30), None]


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        ("a,y\n01/02/2024,p\n03/04/2024,q", "line 2.*--date-format", {"date_format": "%m/%d/%Y"}, 1704153600),
        ("a;y\n1.234;p\n5;q", "line 2.*1.234 or 1234.*--decimal", {"decimal": ","}, 1234),
        ('a,y\n"1,234",p\n5,q', "line 2.*--decimal", {"thousands": ","}, 1234),
        ("a,y\n1,p\noops,q\n2,p", "line 3, column 'a': 'oops'.*--missing oops", {"missing": "oops"}, 1),
        ("a,y\n1,p\n2,q\n5more,p", "--nominal a", {"nominal": "a"}, 0),
        (b"a,y\n1,\x81\n", "line 2.*--encoding", {"encoding": "latin-1"}, 1),
        ("oops,2.5,7\n1,3.5,0\n2,1.5,1\n", "line 1.*--no-header", {"header": True}, 1),
        ("a:y\n1:p\n", "--separator", {"separator": ":"}, 1),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, content, message, options, first):
    with pytest.raises(DataError, match=message):
        read(content)
    assert read(content, **options).table.values[0, 0] == first


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b,y\n1,2,p\n3,q\n4,5,p", {}, "line 3: 2 cell"),
        ("a,b,y\n3,q\n1,2,p\n4,5,p\n6,7,q", {}, "line 2: 2 cell"),
        ("a,b,y\n1,5,2,p\n3,5,4,q\n", {}, "line 2: 4 cell"),
        ('a,y\n"two\nlines",p\nx,q,r\nz,p', {}, "line 4: 3 cell"),
        ('a,y\n1,"two\n\nlines"\n\n2,p\nx,q\n3,p', {}, "line 7, column 'a'"),
        ('a,y\n"x,p\nz,q\n', {}, "line 2: a quote"),
        ('a,y\n"x,p\n"z",q\n', {}, "line 2: a quote"),
        ("a;b;y\n1.5;2,5;p\n", {}, "decimal mark"),
        ("a,y\n$1,p\n€2,q\n", {}, "line 3.*units"),
        ("a,y\n13/01/2024,p\n01/14/2024,q\n", {}, "line 3.*month first"),
        ("a,y\n2024-01-01,p\n2024-02-30,q\n2024-01-03,q\n", {}, "line 3.*not a date"),
        ("a,y\n1,p\n2,q\n\noops,r\n3,p\n4,q\n", {}, "line 5.*not a number"),
        ("a,y\n1,\n2,?\n", {}, "no row has a label"),
        ("a,y\né,p\n".encode("cp1252") + "è,q\n".encode(), {}, "line 3: this line is UTF-8.*one encoding"),
        ("\ufeffa,y\né,p\n".encode() + "é,q\n".encode("cp1252"), {}, "one encoding"),
        (b"\xd0\xcf\x11\xe0....", {}, "damaged, or not xls"),
        (bytes(range(256)) * 4, {}, "not a text file"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short"),
        (CLEAN, {"target": "thrive"}, "Did you mean 'thrives'"),
        (CLEAN, {"target": "soil", "ignore": "soil"}, "both the target and ignored"),
        (CLEAN, {"nominal": "cost", "numeric": "cost"}, "cannot be both"),
        (CLEAN, {"encoding": "rot13"}, "should be a text encoding"),
        (CLEAN, {"separator": "ab"}, "--separator"),
        (CLEAN, {"decimal": ",", "thousands": ","}, "--thousands"),
        (CLEAN, {"date_format": "dd/MM/yyyy"}, "strptime"),
        (CLEAN, {"skip_rows": 9}, "no rows"),
    ],
)
def test_errors(read, content, options, message):
    with pytest.raises(DataError, match=rf"data\.csv.*{message}"):
        read(content, **options)


def rows(pattern):
    return "a,y\n" + "".join(pattern.format(i=i, tenth=i / 10, odd=i % 2) + "\n" for i in range(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rows("{i},{odd}"), "'a': may be an identifier"),
        (rows("name{i},{odd}"), "--ignore a"),
        (rows("{odd},{tenth}"), "looks continuous"),
        ("a,y\n1,жизнь\n".encode("cp1251"), "garbled.*--encoding"),
        ("a,y\n1,yes\n2,Yes\n", "line 3.*'yes' and 'Yes'"),
        ("a,y\n1,1\n2,1.0\n", "'1' and '1.0'"),
        ("a,y\n1,1\nTotal,\n3,NA\n4,0\n", r"line 3.*2 row\(s\) have no label"),
        ("a,y\n1,p\n2,p\nmore,q\nmore,q\n", "read as categories"),
        ("a,a,y\n1,2,p\n", "'a_2'"),
        ("150,rows\n\na,y\n1,p\n2,q\n", "line 3.*passed over"),
        ("a,y\n1,p\na,y\n2,q\n", "line 3: the header is repeated"),
        ("a,b,y\nu,1,1\nv,2,0\nu,3,1\nv,4,0\nTotal,10,2\n", "line 6.*totals"),
        ("a,b,y\nu,1,1\nv,2,0\nTotal,3,1\n", "line 4.*totals"),
    ],
)
def test_warnings_are_emitted_and_kept(save, content, message):
    with pytest.warns(RulewrightWarning, match=message) as caught:
        dataset = read_dataset(save(content))
    assert dataset.warnings == tuple(str(warning.message) for warning in caught)


def test_what_the_sample_of_a_large_file_misses_is_still_found(read):
    lines = ["a,b,y", *(f"{row % 7}.5,{row % 5},p" for row in range(30_000))]
    for cell, message in [("True", "not a number"), ("1e", "not a number")]:
        lines[20_002] = f"1.5,{cell},q"
        with pytest.raises(DataError, match=f"line 20003, column 'b': '{cell}' is {message}"):
            read("\n".join(lines))
    lines[20_002] = '1.5,"12,345",q'
    assert read("\n".join(lines)).table.values[20_001].tolist() == [1.5, 12345]


def test_numbers_are_rounded_as_python_rounds_them(read):
    hard = [
        "9007199254740993",
        "9007199254740993.00000000000000000001",
        "2.2250738585072011e-308",
        "4.9e-324",
    ]
    hard += [
        "1.00000000000000011102230246251565404236316680908203126",
        "1e23",
        "1" * 40,
        "0." + "0" * 30 + "7",
    ]
    dataset = read("a,y\n" + "".join(f"{text},p\n" for text in hard))
    assert dataset.table.values[:, 0].tolist() == list(map(float, hard))


OTHER_PROGRAMS = {
    "R's write.csv": '"","a","soil","y"\n"1",1.5,"NA","p"\n"2",NA,NA,"it\'s"\n"3",2,"x, y",NA\n"4",-Inf,"x, y","p"\n',
    "R's write.table": '"a" "soil" "y"\n"u" 1.5 "NA" "p"\n"v" NA NA "it\'s"\n"w" -Inf "x, y" "p"\n',
    "Weka": "a,soil,y\n1.5,NA,p\n?,?,'it\\'s'\n-Infinity,'x, y',p\n",
    "Orange": "y\ta\tnote\tsoil\nd\tcontinuous\ts\tNA other\nclass\t\tmeta\t\n"
    "p\t1.5\tu\tNA\nit's\t?\tv\t\np\t-inf\tw\tx, y\n",
    "a spreadsheet": 'a,soil,y\n1.5,NA,p\n#DIV/0!,#NULL!,it\'s\n-inf,"x, y",p\n,,\nSource: ours,,\n',
    "a report": 'a,soil,y\n1.5,NA,p\n,,it\'s\n-inf,"x, y",p\n\n(3 rows)\nPrinted today\n',
    "C4.5": "|a comment\n1.5; NA; p.\n?; ?; it's.\n-inf; x, y; p.\n",
}


@pytest.mark.parametrize("program", OTHER_PROGRAMS)
def test_as_other_programs_write(read, cells, program):
    dataset = read(OTHER_PROGRAMS[program])
    assert list(cells(dataset).values()) == [[1.5, None, float("-inf")], ["NA", None, "x, y"]]
    assert list(dataset.y) == ["p", "it's", "p"]


def test_apostrophes_and_backslashes_stay(read, cells):
    dataset = read('a,b,y\n\'90s,"C:\\new\\",p\nrock \'n\',"D:\\",q\n')
    assert cells(dataset) == {"a": ["'90s", "rock 'n'"], "b": ["C:\\new\\", "D:\\"]}


def test_what_only_looks_like_quotes_or_months_stays_text(read, cells):
    assert cells(read("a,y\n'x',p\n'90s,q\n"))["a"] == ["'x'", "'90s"]
    assert cells(read('a,y\n"say \\"hi\\", Al",p\n"b",q\n'))["a"] == ['say "hi", Al', "b"]
    assert cells(read("a,y\n2010-11,p\n2011-12,q\n2012-13,p\n"))["a"] == ["2010-11", "2011-12", "2012-13"]
    assert list(cells(read("Jan-2024,Feb-2024,y\n1,2,p\n3,4,q\n"))) == ["Jan-2024", "Feb-2024"]


def test_a_note_that_data_follows_is_no_footer(read):
    with pytest.raises(DataError, match="line 4: 1 cell"):
        read("a,b,y\n1,2,p\n\nSecond half\n3,4,q\n5,6,p\n")


def test_an_unnamed_first_column_that_is_no_index_stays(read, cells):
    assert cells(read(",a,y\n0.5,1,p\n1.5,2,q\n"))["x0"] == [0.5, 1.5]
    assert cells(read(",a,y\n0,1,p\n1,2,q\n", numeric="x0"))["x0"] == [0, 1]


@pytest.mark.parametrize(
    "cell", ["1.50", "", "NA", "nan", "-inf", "0x1", '"12,345"', "1,2", "9" * 19, "True", '"1\n"', "1\n"]
)
@pytest.mark.parametrize("options", [{}, {"nominal": "c2"}, {"target": "c2"}, {"missing": "c2=1.5"}])
def test_a_wide_file_reads_as_a_narrow_one(read, monkeypatch, cell, options):
    def outcome():
        try:
            dataset = read(
                "\n".join(["c0,c1,c2,c3,y", *["0,2.5,3,4,p", "1,,5,6,q"] * 255, f"0,1,{cell},2,p"]), **options
            )
        except DataError as error:
            return str(error)
        return dataset.checksum(), dataset.warnings

    narrow = outcome()
    monkeypatch.setattr(splitting, "WIDE", 3)
    assert outcome() == narrow


def test_the_numbers_of_a_wide_file_are_never_held_as_text(read, monkeypatch):
    monkeypatch.delattr(splitting.ColumnSplitter, "texts")
    row = ",".join(["1.5"] * 200) + ",p\n"
    head = (
        "@relation r\n" + "".join(f"@attribute a{n} real\n" for n in range(200)) + "@attribute y {p}\n@data\n"
    )
    assert read(row * 3).table.values.sum() == read(head + row * 3).table.values.sum() == 900


def test_booleans_months_and_per_cent(read, cells):
    content = "a,b,c,y\nTRUE,Dec-2015,12.3%,true\nfalse,2016-01,7%,FALSE\nNA,March 2016,0,True\n"
    dataset = read(content, percent="fraction")
    months = [datetime(2015, 12, 1), datetime(2016, 1, 1), datetime(2016, 3, 1)]
    assert cells(dataset) == {"a": [True, False, None], "b": months, "c": [0.123, 0.07, 0]}
    assert (dataset.classes, read(content).reading["percent"]) == ((True, False), "points")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_blocks_may_end_anywhere(read, monkeypatch, encoding):
    rows = [f'{row}.5,"line\n{row % 3}",p' if row % 7 else f"{row}.5,plain,q\n" for row in range(300)]
    content = "\n".join(["a,b,y", *rows, "1,é,p", "", "The end"])
    whole = read(content)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1)
    assert (read(content.encode(encoding)).checksum(), len(whole)) == (whole.checksum(), 301)
    with pytest.raises(DataError, match="line 602, column 'a'"):
        read(content.replace("1,é", "x,é"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_encoding_may_show_late(read, encoding):
    content = "a,y\n" + f"1,{'p' * 1000}\n" * 1100 + f"2,{'é' * 999}\n" * 2100
    assert read(content.encode(encoding)).classes[1:] == ("é" * 999,)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("label", ["plain", "5 €", "Łódź", "жизнь", "東京"])
def test_wide_encodings(read, encoding, label):
    with pytest.raises(DataError, match="line 3: 3 cell"):
        read(f"a,y\r\n1,{label}\r\n2,q,r\r\n3,q\r\n".encode(encoding))
    assert read(f"a,y\r\n1,{label}\r\n2,q\r\n".encode(encoding)).classes == (label, "q")


def test_neither_padding_nor_typography_passes_for_another_encoding(read):
    assert read("a,y\n1,é\0\0\0\0\0\0\n2,q\0\0\0\0\0\0\0\n").classes == ("é", "q")
    assert read("a,y\n1,„Spaß“\n2,«\xa0café\xa0»\n".encode("cp1252")).classes[0] == "„Spaß“"
