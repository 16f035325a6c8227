"""Detection of the header row and the column names."""

import pandas as pd
import pytest

import treelearn as tl
from tests.io.helpers import DATA_ROWS, to_rows


def test_headerless_file_and_row_names(read_content):
    assert read_content("1,a\n2,b\n3,a\n4,b\n5,a\n").to_dict("list") == {
        "column_1": [1, 2, 3, 4, 5],
        "column_2": list("ababa"),
    }
    assert read_content('"x","y"\n"1",5,"a"\n"2",6,"b"\n').columns.tolist() == ["row_names", "x", "y"]
    assert read_content('"x" "y"\n"1" 5 "a b"\n"2" 6 "b"\n')["y"].tolist() == ["a b", "b"]


SURVEY = (
    "Respondent ID,Satisfied?,Age,Which do you use?,,\n"
    ",Response,Open-Ended Response,Email,Phone,Post\n"
    "11,Yes,31,Email,,\n12,No,45,,Phone,Post\n13,Yes,28,Email,Phone,\n14,No,52,,,Post\n"
)


@pytest.mark.parametrize("options", [{}, {"header": 1}])
def test_survey_subheader_names_the_columns_of_a_spanning_question(options, read_content):
    table = read_content(SURVEY, **options)
    spanned = [f"Which do you use? - {choice}" for choice in ("Email", "Phone", "Post")]
    assert table.columns.tolist() == ["Respondent ID", "Satisfied?", "Age", *spanned]
    assert table["Satisfied?"].tolist() == ["Yes", "No", "Yes", "No"]
    assert table["Age"].tolist() == [31, 45, 28, 52]


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("id,q1,q2\n,Response,Response\n1,a,5\n2,b,6\n", ["id", "q1", "q2"], 2),
        ("id,Use,,,,\n,a,b,c,d,e\n1,a,,,,e\n2,,b,c,d,\n", ["id", *(f"Use - {choice}" for choice in "abcde")], 2),
        ("id,outcome\n,Response\n2,None\n3,Response\n", ["id", "outcome"], 3),
        ("id,outcome\n1,Response\n2,None\n3,None\n", ["id", "outcome"], 3),
        ("Report,,\n,x,y\na,1,2\nb,3,4\n", ["row_names", "x", "y"], 2),
        ("name,size,\n,big,red\nAnn,big,red\n,small,blue\n", ["name", "size", "column_3"], 3),
    ],
)
def test_subheader_is_distinguished_from_data_and_titles(content, names, n_rows, read_content):
    table = read_content(content)
    assert (table.columns.tolist(), len(table)) == (names, n_rows)


@pytest.mark.parametrize(
    "content",
    [
        "age,income\n23,5000,yes\n31,6000,no\n45,7000,no\n",
        "id,age\n1,23,yes\n2,31,no\n3,45,no\n",
        '"age","income"\n23,5000,"yes"\n31,6000,"no"\n45,7000,"no"\n',
        "name,age\nAnn,23,yes\nBob,31,no\nCy,45,no\n",
        "sex,age\n" + DATA_ROWS,
        "a,b,c\n1,2,3,4,5\n2,3,4,5,6\n3,4,5,6,7\n",
    ],
)
def test_short_header_raises_unless_rows_are_named_as_in_r(content, read_content):
    with pytest.raises(ValueError, match=r"header in row 1 has \d name.s. for \d columns.*Add the missing name"):
        read_content(content)


def test_indented_short_header_has_row_names(read_content):
    assert read_content("   x  y\na  1  2\nb  3  4\n").columns.tolist() == ["row_names", "x", "y"]


@pytest.mark.parametrize("header", ["sex,age,y\n", "sex,age,y,\n", ""])
def test_trailing_delimiter_adds_no_column(header, read_content):
    assert to_rows(read_content(header + DATA_ROWS.replace("\n", ",\n"))) == to_rows(read_content(DATA_ROWS))


def test_last_column_with_a_name_or_a_value_is_never_dropped(read_content):
    assert read_content("x,y,note\n1,a,\n2,b,\n").shape == (2, 3)
    assert read_content("x,y,\n1,a,\n2,b,late\n").shape == (2, 3)
    with pytest.raises(ValueError, match="column 3 has no name, but contains 'late'"):
        read_content("x,y,\n" + "1,a,\n" * 300 + "2,b,late\n")


@pytest.mark.parametrize(
    ("first_row", "last_row", "n_rows"),
    [(",-,-", "", 4), ("---,---,---", "", 4), ("f,-,-", "", 5), (",-,-", "m,-,no\n", 6), (",-5,", "", 5)],
)
def test_row_of_dashes_is_units_unless_dashes_mark_missing_values(first_row, last_row, n_rows, read_content):
    assert len(read_content(f"sex,age,y\n{first_row}\n{DATA_ROWS}{last_row}")) == n_rows


def test_concatenated_survey_exports(read_content):
    assert to_rows(read_content(SURVEY * 2)) == to_rows(read_content(SURVEY)) * 2


@pytest.mark.parametrize("index", [None, ["gene1", "gene2", "gene3"]])
@pytest.mark.parametrize("separator", ",\t")
def test_short_header_over_row_names_is_reported(index, separator, read_content):
    table = pd.DataFrame({"a": [0.5, 1.5, 2.5], "b": ["x", "y", "x"]}, index)
    with pytest.warns(tl.ReadWarning, match="one name short"):
        result = read_content(table.to_csv(index_label=False, sep=separator))
    assert result.to_dict("list") == {"row_names": list(table.index), **table.to_dict("list")}


def test_qualtrics_header_rows_are_skipped(read_content):
    import_ids = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(3))
    with pytest.warns(tl.ReadWarning, match="question texts and import IDs"):
        table = read_content(f"Q1,Q2,Q3\nYour sex?,Your age?,Satisfied?\n{import_ids}\n{DATA_ROWS * 5}")
    assert table.equals(read_content("Q1,Q2,Q3\n" + DATA_ROWS * 5))
