import contextlib
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.yamlfile import MAX_BYTES, parse_yaml, read_yaml


def parse(text):
    return parse_yaml(text, Path("f.yaml"))


def plain(node):
    if node.is_mapping:
        return {key: plain(value) for key, value in node.mapping().items()}
    return [plain(item) for item in node.items()] if node.is_list else node.text(empty=True)


@pytest.mark.parametrize("typed", ["0123", "1e10", "0.10", "no", "null", "12:30", "2026-01-02"])
def test_scalars_stay_as_typed(typed):
    assert plain(parse(f"{typed}: {typed}")) == {typed: typed}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "f.yaml"
    path.write_bytes(f"# é{newline}a: 1{newline}小米: 📱{newline}".encode(encoding))
    node = read_yaml(path).mapping()["小米"]
    assert (node.text(), node.line) == ("📱", 3)


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    top = plain(parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}"))
    assert top["c"] == {"x": "3", "y": "1", "z": "2"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", r':3: duplicate "a": it is on line 1'),
        ("a:\n\tb: 1", ":2: .*spaces, not tabs"),
        ("a: 'open\nb: 1\nc: 2\n", ":1: .*Close the quote"),
        ('a: "\\d+"', ":1: .*single quotes"),
        ("a:\xa01\nb: 2\nc: 3", ":1: .*no-break space"),
        ("```yaml\na: 1\n```", ":1: .*Markdown"),
        ("a: 1\n---\nb: 2", ":3: a second document"),
        ("a: &a [*a]", ":1: .*nested more than 32"),
        ("a: 1\nb: *c", ":2: .*Define the &anchor"),
        ("a: &a 1\nb: &a 2", ":2: .*a name of its own"),
        ("a: !!python/name:os.system x", ":1: the tag"),
        ("a: 1\nb: \x1b[31m", r':2: holds the control character "\\x1b"'),
        ('a: "\\0"', ":1: .*NUL"),
        ("a: {<<: 1}", ":1: .*merges must be keys"),
        pytest.param("[" * 100_000, "nested more than 32", id="deep"),
        pytest.param(TOWER, "nested more than 32", id="deep-by-aliases"),
        pytest.param(BOMB, "more than 200,000 values", id="bomb"),
    ],
)
def test_refusals_name_the_line_and_the_fix(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"#" * (MAX_BYTES + 1), "limit of 1 MiB"), (b"a: 1\nb: caf\xe9", ":2: is not UTF-8")],
    ids=["large", "latin-1"],
)
def test_unreadable_files_are_refused(tmp_path, data, message):
    (tmp_path / "f.yaml").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "f.yaml")


@pytest.mark.parametrize("text", ["nan", "inf", "ten", "[1]", "''"])
def test_a_number_is_finite(text):
    with pytest.raises(InputError, match="must be a number"):
        parse(text).number()


WORDS = st.text("ab01 :#-'\"é[]{}*&!~", max_size=6)
TREES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3)
)


@given(st.dictionaries(WORDS, TREES, max_size=3), st.booleans())
def test_reads_what_pyyaml_writes(tree, flow):
    assert plain(parse(yaml.safe_dump(tree, default_flow_style=flow))) == tree


@given(st.text("ab:- \n\t[]{},&*<!|>'\"\\%?#\x85\ufeff", max_size=30))
def test_any_text_gives_nodes_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert isinstance(plain(parse(text)), str | list | dict)
