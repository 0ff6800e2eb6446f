import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxanim.errors import InputError
from jaxanim.formats.tables import read_paths

WRISTS = ("left_wrist", "right_wrist")


@pytest.mark.parametrize(
    "text",
    [
        "time,left_wrist_x,left_wrist_y\n0,1.5,2\n0.5,3,4\n",
        "\ufeffTime;Left Wrist X;LEFT_WRIST_Y\r\n0;1,5;2\r\n\r\n0,5;3;4\r\n;;\r\n",
        'My wave\n\nnote, time, left_wrist_y, left_wrist_x\n"a, b", 0, 2, 1.5\n,0.2,,\n,0.5,4,3\n',
        "sep=;\r\nTime (s);left_wrist_x [px];left wrist y\r\n0;1,5;2\r\n0,5;3;4\r\n",
        "time\tleft_wrist_x\tleft_wrist_y\tright_wrist_x\tright_wrist_y\n0\t1.5\t2\n0.5\t3\t4\t\t\n",
    ],
)
def test_paths_read_alike_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert {name: rows.tolist() for name, rows in read_paths(tmp_path / "a.csv", WRISTS).items()} == {
        "left_wrist": [[0, 1.5, 2], [0.5, 3, 4]]
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0,1,x", "line 2: 'x'"), ("0,1,", "line 2: left_wrist needs"), ("0,1,5,2", "more cells"), ("", "no path")],
)
def test_bad_paths_name_their_fault(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"time,left_wrist_x,left_wrist_y\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_paths(tmp_path / "a.csv", WRISTS)


@given(st.text('0123456789.,;-e"\n x', max_size=40))
def test_any_table_is_read_or_refused(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_text(f"time,left_wrist_x,left_wrist_y\n{rows}")
    try:
        assert np.isfinite(read_paths(path, WRISTS)["left_wrist"]).all()
    except InputError as error:
        assert "a.csv" in str(error)


def test_a_thousands_separator_is_called_ambiguous(tmp_path):
    (tmp_path / "a.csv").write_text("time;left_wrist_x;left_wrist_y\n0,5;1.200;3\n")
    with pytest.raises(InputError, match="thousands"):
        read_paths(tmp_path / "a.csv", WRISTS)


@given(
    rows=st.lists(st.tuples(*[st.integers(-9999, 9999).map(lambda cents: cents / 100)] * 3), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff", "A title\n\n"]),
)
def test_any_table_reads_back_in_any_dialect(tmp_path_factory, rows, separator, ending, start):
    lines = [separator.join(map(str, row)) for row in [("Time", "Left wrist X", " left_wrist_y"), *rows]]
    text = start + ending.join(lines).replace(".", "," if separator == ";" else ".")
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_bytes(text.encode())
    assert read_paths(path, WRISTS)["left_wrist"].tolist() == list(map(list, rows))
