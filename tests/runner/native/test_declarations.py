"""Our declarations of the APIs and of libc against the real headers, on 64 and on 32 bits."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cache import cache_folder
from harness.runner.build import INCLUDE
from tests.parts import need

HEADERS = {
    "opencl": ("CL/cl.h", ["opencl_types.h"]),
    "vulkan": ("vulkan/vulkan_core.h", ["vulkan_types.h", "vulkan_constants.h"]),
    "gles": ("gles_and_egl.h", ["gles_types.h"]),
}
GLES_AND_EGL = """#define EGL_NO_PLATFORM_SPECIFIC_TYPES
#define EGL_EGLEXT_PROTOTYPES
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl32.h>
#include <GLES2/gl2ext.h>
"""
PRELUDE = "#define CL_TARGET_OPENCL_VERSION 300\n#define VK_NO_STDINT_H\n#include <stdint.h>\n"


def assembly(source, triple, folder, *flags):
    (folder / "check.c").write_text(source)
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", triple, "-g0", "-O1", "-Werror"]
    env = {f"ZIG_{scope}_CACHE_DIR": str(cache_folder("zig")) for scope in ("GLOBAL", "LOCAL")}
    arguments = ["-Wno-unused-command-line-argument", "-I", folder, "-I", INCLUDE, *flags]
    command = [*zig, *arguments, "-S", "check.c", "-o", "check.s"]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return (folder / "check.s").read_text()


def values(includes, expressions, *how):
    marks = (f'__asm__("# VALUE {i} %c0" :: "i"((long)({e})));' for i, e in enumerate(expressions))
    text = assembly(f"{includes}\nvoid f(void) {{\n" + "\n".join(marks) + "\n}", *how)
    found = {expressions[int(i)]: value for i, value in re.findall(r"VALUE (\d+) (\S+)", text)}
    assert set(found) == set(expressions)
    return found


def layout(name, body):
    yield from (f"sizeof({name})", f"_Alignof({name})")
    for member in re.findall(r"(\w+)(?:\[.*?\])?[,;]", body):
        if not member.startswith("unread"):
            yield from (f"offsetof({name}, {member})", f"sizeof((({name} *)0)->{member})")


def facts_of(header):
    """An expression for every size, offset and value that a header of ours states."""
    text = re.sub(r"//.*", "", header)
    facts = []
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, re.DOTALL):
        facts += layout(name, body)
    facts += [f"sizeof({name})" for name in re.findall(r"typedef \w+ (\w+);", text)]
    return facts + re.findall(r"#define (\w+) ", text)


@pytest.fixture
def khronos(tmp_path):
    """A folder with the Khronos headers, and without the host's libc beside them."""
    for header in ("CL/cl.h", "vulkan/vulkan_core.h", "EGL/egl.h", "GLES3/gl32.h"):
        need(Path("/usr/include", header).exists(), header)
    for name in ("CL", "vulkan", "vk_video", "EGL", "GLES2", "GLES3", "KHR"):
        (tmp_path / name).symlink_to(Path("/usr/include", name))
    (tmp_path / "gles_and_egl.h").write_text(GLES_AND_EGL)
    return tmp_path


@pytest.mark.parametrize("triple", ["aarch64-linux-android", "arm-linux-androideabi"])
@pytest.mark.parametrize("api", HEADERS)
def test_sizes_offsets_and_values_are_those_of_khronos(api, triple, khronos):
    real, ours = HEADERS[api]
    facts = [fact for name in ours for fact in facts_of((INCLUDE / name).read_text())]
    assert len(facts) > 60
    how = (triple, khronos, "-ffreestanding", "-mcpu=generic+v7a" if "arm" in triple else "-O1")
    expected = values(f"{PRELUDE}#include <stddef.h>\n#include <{real}>", facts, *how)
    assert values(f'#include "{ours[0]}"', facts, *how) == expected


@pytest.mark.parametrize("api", HEADERS)
def test_function_types_are_those_of_khronos(api, khronos):
    lists = re.findall(r"#define (\w+)\(X\)", (INCLUDE / f"{api}_functions.h").read_text())
    source = f"""{PRELUDE}#include <{HEADERS[api][0]}>
#include "{api}_functions.h"
#define SAME(result, name, parameters) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
{" ".join(f"{name}(SAME)" for name in lists)}
int checked;
"""
    flags = ("-ffreestanding", "-Wno-deprecated-declarations")
    assert lists
    assert "checked" in assembly(source, "aarch64-linux-android", khronos, *flags)


@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "arm-linux-gnueabi", "x86_64-linux-gnu"])
def test_what_we_declare_for_bionic_is_what_linux_has(triple, tmp_path):
    """These numbers and layouts are the kernel's, or alike in bionic and glibc."""
    text = (INCLUDE / "libc.h").read_text()
    facts = sorted(set(re.findall(r"#define (\w+) \d", text)))
    for name, body in re.findall(r"^(struct \w+) \{(.*?)\};", text, re.DOTALL | re.MULTILINE):
        facts += layout(name, body)
    glibc = values('#define _GNU_SOURCE\n#include "libc.h"', facts, triple, tmp_path)
    ours = values('#define __ANDROID__\n#include "libc.h"', facts, triple, tmp_path, "-w")
    assert len(facts) > 40
    assert ours == glibc
