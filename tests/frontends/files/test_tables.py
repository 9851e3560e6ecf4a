import pytest

from kktlab import InputError
from kktlab.frontends.files.data import read_data
from kktlab.frontends.files.text import File

CLEAN = "a,b,y\n1.5,1200,0.25\n-2,3,4\n5,6e-1,7\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(content, **options):
    return read_data(File("t.csv", content.encode()), "y", **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace("1200", "1.200"),
        GERMAN.replace("1200", "1\N{NO-BREAK SPACE}200,0").replace("-2", "\N{MINUS SIGN}2"),
        "sep=;\n" + GERMAN,
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("6e-1", "6D-01"),
        GERMAN.replace(";", " "),
        "# " + CLEAN.replace(",", " "),
        CLEAN.replace("a,b", '"a" ,"b" '),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.upper(),
        "Results, 2024\nTarget,y\n\n" + CLEAN,
        ",a,b,y\n0,1.5,1200,0.25\n1,-2,3,4\n2,5,6e-1,7\n",
    ],
)
def test_a_table_means_the_same_however_it_is_saved(content):
    data = read(content)
    assert [name.lower() for name in data.X.columns] == ["a", "b"]
    assert data.X.to_numpy().tolist() == [[1.5, 1200], [-2, 3], [5, 0.6]]
    assert data.y.tolist() == [0.25, 4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",3,", ",,"), "line 3: the column 'b' is empty"),
        ("\n\n" + CLEAN.replace(",3,4", ",3"), "line 5: the column 'y' is empty"),
        (CLEAN.replace(",3,", ",NA,"), "line 3: the column 'b' has 'NA'"),
        (CLEAN.replace(",3,", ",nan,"), "line 3: the column 'b' has 'nan'"),
        (CLEAN.replace(",3,", ",inf,"), "line 3: .*finite"),
        ('"a\nb",y\n1,2\nx,3\n', "line 4: the column 'a.nb' has 'x'"),
        (CLEAN + "Total,9,9\n", "line 5: the column 'a' has 'Total'"),
        ("city,y\nRome,1\nOslo,2\n", "line 2: the column 'city' holds text"),
        (CLEAN.replace(",3,4", ",3,4,5"), "line 3: '5' is in a column that the header does not"),
        (CLEAN.replace("a,b", "a,a"), "two columns are named 'a'"),
        (CLEAN.replace("y", "z"), "no column 'y'. The header has 'a', 'b', 'z'"),
        ("1,2,3\n" + CLEAN, "line 1: this row of numbers is above the header"),
        ("a;y\n1,234;5\n", "line 2: 1,234 may mean 1234 or 1.234.*--decimal"),
        ("a;y\n1.234;5\n", "may mean 1234 or 1.234"),
        ("a;y\n1,5;5\n2.5;1\n", "line 3: .*decimal mark"),
        (CLEAN + '"1,2\n', "line 5: .*quotation mark"),
        ("a,y\n", "no rows"),
        ("y\n1\n", "no feature"),
    ],
)
def test_trouble_is_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(("mark", "value"), [(",", 1.234), (".", 1234)])
def test_options_settle_the_decimal_mark_and_leave_columns_out(mark, value):
    data = read("city;a;y\nRome;1,234;5\n", drop=["City"], decimal=mark)
    assert data.X.to_dict("list") == {"a": [value]}


@pytest.mark.parametrize("remark", ["Action|Comedy", "old; small", '"a;b"', '"Big" one', '"a\nb"'])
def test_a_column_of_text_does_not_decide_the_separator(remark):
    data = read(f"a,y,remark\n1,2,{remark}\n3,4,{remark}\n", drop=["remark"])
    assert data.y.tolist() == [2, 4]


SAMPLES = "city,a,y\nRome,1,5\nOslo,2,7\nLima,4,1\nPune,3,3\n"


@pytest.mark.parametrize(
    "row",
    [
        "Total,10,16",
        "TOTAL:,9,9",
        "Yhteens\xe4,10,16",
        ",10,16",
        "Average,2.5,4",
        "Sum of all,1,16",
    ],
)
def test_a_row_of_totals_is_not_fitted_when_its_label_is_dropped(row):
    with pytest.raises(InputError, match=r"line 6: .*looks like a total"):
        read(f"{SAMPLES}{row}\n", drop=["city"])


@pytest.mark.parametrize("row", ["Total Recall,9,9", "Average,9,9", "Bern,10,2", "Bern,2.5,4"])
def test_a_sample_is_not_taken_for_a_total(row):
    assert len(read(f"{SAMPLES}{row}\n", drop=["city"]).y) == 5


def test_a_stray_quotation_mark_cannot_swallow_rows():
    with pytest.raises(InputError, match=r"line 2: .*quotation mark"):
        read('a,y,remark\n1,2,"big\n3,4,plain\n5,6,"small\n7,8,\n', drop=["remark"])


@pytest.mark.parametrize("mark", ".,")
def test_millions_show_the_decimal_mark(mark):
    data = read("a;y\n1,234;1,234,567\n".replace(",", mark))
    assert (data.X["a"][0], data.y[0]) == (1234, 1234567)


def test_an_accent_may_be_encoded_either_way():
    data = read("cafe\N{COMBINING ACUTE ACCENT},a,y\n1,2,3\n", drop=["caf\xe9"])
    assert list(data.X) == ["a"]


def test_a_line_may_be_longer_than_a_cell():
    header = ",".join(f"feature number {i}" for i in range(8000))
    assert read(f"{header},y\n{'1,' * 8000}2\n").X.shape == (1, 8000)


def test_what_is_left_out_is_said():
    assert read("A title\n" + CLEAN).notes == (
        "The header is on line 2; the text above it is left out.",
    )
    assert not read(CLEAN).notes
