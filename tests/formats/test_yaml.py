import pytest

from jaxanim.errors import InputError
from jaxanim.formats.yaml_file import read_yaml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_reads_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("photo: é.jpg\r\n\r\nsize: 5\r\n".encode(encoding))
    assert read_yaml(tmp_path / "a.yaml") == {"photo": "é.jpg", "size": "5"}


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS, "unfolds"),
        ("&a [*a]", "unfolds"),
        ("[" * 2000, "not valid"),
        ("a: 1\na: 2", "line 2 gives a a second time"),
        ('a: "C:\\Users\\me"', "single quotes"),
        ("a:\n\tb: 1", "spaces"),
        ("a: !!python/name:os.getcwd", "not valid"),
        ("#" * 4_000_001, "over 4 MB"),
    ],
    ids=range(8),
)
def test_bad_yaml_names_its_cause(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "a.yaml")
