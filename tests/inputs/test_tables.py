import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oboa.errors import OboaError
from oboa.inputs.tables import read_table


def table_of(folder, text):
    (folder / "plots.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(folder / "plots.csv")


@pytest.mark.parametrize(
    "text",
    [
        "x,forest type\n1200.5,pure beech\n-3,oak\n",
        "\ufeffX;Forest_Type\r\n1200,5;pure beech\r\n-3;oak\r\n",
        "x;forest type\n1.200,5;pure beech\n−3;oak",
        "x\tforest type\n1 200,5\tpure beech\n-3\toak\n",
        'x, forest type \n"1,200.5", "pure  beech"\n -3 , oak \n',
        "Plots of 2024,,\n,,\nx,forest type,\n1200.5,pure beech,\n\n,,\n-3,oak,\n",
        "sep=;\nPlots, north slope\nx;forest type\n1,2005E3;pure beech\nx;forest type\n-3;oak\n",
        ",x,forest type\n0,1200.5,pure beech\n1,-3,oak\n",
    ],
)
def test_every_way_of_saving_gives_the_same_table(tmp_path, text):
    table = table_of(tmp_path, text)
    assert table.numbers("x").tolist() == [1200.5, -3]
    assert table.texts("forest type") == ["pure beech", "oak"]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("x,y\n1.234,1\n", 1.234),
        ("x;y\n1,234;1\n", 1.234),
        ("x;y\n1.234;0,5\n", 1234),
        ("x;y\n1.234;0.5\n", 1.234),
        ('x,y\n"1,234",0.5\n', 1234),
        ("x,y\n25%,1\n", 0.25),
    ],
)
def test_a_doubtful_mark_is_settled_by_the_rest_of_the_file(tmp_path, text, number):
    assert table_of(tmp_path, text).numbers("x")[0] == number


def test_columns_are_numbers_only_where_every_cell_is(tmp_path):
    table = table_of(tmp_path, "a,b\n1,1\nn/a,oak\n2\n")
    assert np.array_equal(table.values("a"), [1, np.nan, 2], equal_nan=True)
    assert table.values("b").tolist() == ["1", "oak", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n\n1.234;1\n", "line 3: '1.234' in the column 'x' could have a decimal mark or a thousands"),
        ("x;y\n1.5;1\n2,5;1\n", "line 3: the column 'x' has both '2,5' and '1.5'"),
        ("x,y\n1,2\n1,2\nabout 3,4\n", "line 4: the column 'x' has 'about 3'"),
        ("x,y\n1,2\n,4\n", "line 3: the column 'x' has no value"),
        ("x,y\n1,2\n1,2\n1,5,2\n", "line 4: '2' is in column 3, but line 1 names only 2"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: '5' is in column 4, but line 1 names only 2"),
        ("x,X\n1,2\n", "more than one column is named x"),
        ("east,y\n1,2\n", "no column 'x'"),
        (" \n,,\n", "is empty"),
        ("x,y\n1,hêtre\n".encode("cp1252"), "Save it as 'CSV UTF-8'"),
        ('x,y\n1,oak\n2,"ash\n3,elm\n', "line 3: a quote starts here and is never closed"),
        ('x;y\n1;"oak\n\n2;ash', "line 2: a quote starts here and is never closed"),
        pytest.param('x,y\n1,"oak\n' + "2,ash\n" * 30_000, "a quote that is never closed", id="open quote"),
    ],
)
def test_mistakes_name_line_and_value(tmp_path, text, message):
    with pytest.raises(OboaError, match=message):
        table_of(tmp_path, text).numbers("x", complete=True)


@given(st.text('xy12,;.\t"\n -e%', max_size=40))
def test_any_text_is_a_table_or_a_message(tmp_path, text):
    with contextlib.suppress(OboaError):
        table = table_of(tmp_path, text)
        assert all(len(table.values(column)) == len(table) for column in table.columns)


def test_a_closed_quote_may_hold_several_lines(tmp_path):
    assert table_of(tmp_path, 'x,note\n1,"wet\nand steep\n"').texts("note") == ["wet and steep"]
