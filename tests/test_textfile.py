import pytest

from harness.errors import InputError
from harness.textfile import decode, lines_of, read_limited

TEXT = "é\r\n小\r📱\n"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_mark_names_the_encoding(codec):
    data = f"\ufeff{TEXT}".encode(codec)
    assert decode(data) == "é\n小\n📱\n"


def test_stray_bytes_are_kept():
    assert decode(b"a\rcaf\xe9").encode(errors="surrogateescape") == b"a\ncaf\xe9"


def test_a_file_may_be_as_large_as_the_limit(tmp_path):
    (tmp_path / "f").write_bytes(bytes(1 << 20))
    assert len(read_limited(tmp_path / "f", 1 << 20)) == 1 << 20
    with pytest.raises(InputError, match="over the limit"):
        read_limited(tmp_path / "f", (1 << 20) - 1)


@pytest.mark.parametrize("text", ["", "\n", "a", "a\n", "\n\na\x85b\r\n\nc"])
def test_lines_end_only_at_line_feeds(text):
    assert list(lines_of(text)) == text.split("\n")
