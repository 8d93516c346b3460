import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.apis.gles.declarations import Kind, declarations, evaluate
from harness.apis.gles.source import preprocessed


def declared(text, features=()):
    return declarations(preprocessed(f"#version 310 es\n{text}", set(features)))


@pytest.mark.parametrize(
    ("expression", "value"),
    [("4u", 4), ("0x10U * (N + 1)", 64), ("uint(N) / 2u", 1), ("1 << N", 8), ("f(2)", None)],
)
def test_sizes_are_worked_out(expression, value):
    assert evaluate(expression, {"N": 3}) == value


def test_resources_come_in_the_order_of_the_text():
    found = declared("""
        precision highp float;
        const int N = 2, M = N * 3;
        layout(local_size_x = M, local_size_y = (N)) in;
        uniform highp float a, b[M]; // uniform int in_a_comment;
        float twice(const float x) { return 2.0 * x; }
        layout(binding = N + 1) layout(std430) readonly buffer B { int n; vec4 v[]; } b2[2];
        layout(r32f, binding = 1) writeonly uniform highp image2D picture;
        uniform U { mat4 m; };
        shared vec2 tile[gl_WorkGroupSize.x][N + 1];
        void main() { const int N = 9; }
    """)
    assert [(each.kind, each.name, each.count, each.binding) for each in found.resources] == [
        (Kind.VALUE, "a", 1, None),
        (Kind.VALUE, "b", 6, None),
        (Kind.STORAGE_BLOCK, "B", 2, 3),
        (Kind.IMAGE, "picture", 1, 1),
        (Kind.UNIFORM_BLOCK, "U", 1, None),
    ]
    assert (found.local, found.shared_bytes) == ([6, 2, 1], 144)


@pytest.mark.parametrize(
    ("features", "name", "required"),
    [((), "plain", []), (("GL_EXT_texture_buffer",), "texels", ["GL_EXT_texture_buffer"])],
)
def test_branches_follow_the_devices_extensions_and_not_glslangs(features, name, required):
    text = """
        #define DECLARE(name) uniform int name;
        #ifdef GL_EXT_texture_buffer
        #extension GL_EXT_texture_buffer : require
        DECLARE(texels)
        #else
        DECLARE(plain)
        #endif
    """
    found = declared(text, features)
    assert ([each.name for each in found.resources], found.extensions) == ([name], required)


@pytest.mark.parametrize("value", ["8", "(4 + 4)"])
def test_a_macro_sizes_the_workgroup(value):
    assert declared(f"#define N {value}\nlayout(local_size_y = N) in;").local == [1, 8, 1]


WORDS = "uniform buffer shared const in layout binding local_size_x float x 7 ( ) [ ] { } , ; = <<"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=30))
def test_no_text_stops_the_reader(words):
    assert declarations(" ".join(words)).shared_bytes >= 0
