"""Private values that can be told by their shape, or by the words around them."""

import re
from pathlib import Path

from harness.results.addresses import HOST_NAME, OCTET, hide_addresses

_SEGMENT = r"""[^\s/\\:;,'"`<>|()\[\]{}*=\x00-\x1f]+"""
# A folder's name may have more words, as in "Bob's Big Plan (old)". They must lead up to a slash,
# and an option such as -I or a bracket before the slash starts another path.
_MORE_WORDS = r"""(?:(?:'s|,)?\\? (?!-[A-Za-z])[^\s/\\:;"`<>|*=\x00-\x1f]+){0,6}(?<![('\[{])"""
# After a file's name comes prose: "/opt/a.cl ran at 12 GB/s".
_NOT_A_FILE = r"(?![^\s/\\]*\.[a-z]{1,6} )"
_FOLDER = rf"{_NOT_A_FILE}{_SEGMENT}{_MORE_WORDS}/+"
_PATH_START = r"(?:(?<![\w)\]./*<~}-])|(?<=-[ILo])|(?<=\\[nt])|(?<=\[\dm)|(?<=\dm)|(?<=file://))"
_PATH = re.compile(
    rf"""(?<=['"])/{_SEGMENT}/[^'"\n:]{{1,400}}(?=['"])"""
    rf"|{_PATH_START}(?:~[\w-]*|\.\./\.\.)?/(?:{_FOLDER})+(?:{_SEGMENT})?"
    rf"|{_PATH_START}~[\w-]*/{_SEGMENT}"
    rf"|/(?:home|Users)/(?:{_FOLDER})*{_SEGMENT}"
    rf"|\b[A-Za-z]:\\+(?:{_SEGMENT}{_MORE_WORDS}\\+)*{_SEGMENT}"
)
_SYSTEM_PATH = re.compile(
    r"/(?:apex|bin|data/local/tmp|data/tombstones|dev|etc|lib(?:32|64)?|odm|proc|product|sbin|sys"
    r"|system(?:_ext)?|vendor|usr/(?:local/)?(?:bin|include|lib(?:32|64|exec)?|sbin|share))/"
)
_HOME = re.compile(r"(?:home|Users)[/\\]+[^/\\]+[/\\]*$")

_SHAPES = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"(\badb(?: -[HP] \S+)* -s )\S+", r"\1[serial]"),
        (r"(\badb -H )\S+", r"\1[host]"),
        (r"""(serial(?:no|[ _]?number)?["'\]]?(?: ?[:=] ?)["'\[]?)(?!\[?serial\])[\w.:-]+""",
         r"\1[serial]"),
        (r"(\bserial(?: number)? )(?=[a-z]*\d)\w{6,}", r"\1[serial]"),
        (r"^\w{6,}(?=[ \t]+(?:unauthorized|offline|device (?:usb|product):))", "[serial]"),
        (rf"(\b(?:hostname|nodename) ?[:=] ?){HOST_NAME}", r"\1[host]"),
        (r"(\bby )[\w.-]+(?= \(pid )", r"\1[user]"),
        (r"(\b(?:user|username|logname)=)[\w.-]+", r"\1[user]"),
        (rf"(\bLinux ){HOST_NAME}(?= \d+\.\d+\S* #)", r"\1[host]"),
        (rf"(?<![\w.-]){HOST_NAME}(?=:(?:5037|5555)\b)", "[host]"),
        (rf"(?<![\w.-]){HOST_NAME}\.(?:local|lan|internal|corp|home\.arpa)\b(?![.(\w])", "[host]"),
        # Drivers have four-part versions too, so an address needs a private range or a port.
        (rf"(?<![\w.])(?:10\.{OCTET}|192\.168|172\.(?:1[6-9]|2\d|3[01])|169\.254)"
         rf"(?:\.{OCTET}){{2}}(?!\.?\w)", "[host]"),
        (rf"(?<![\w.]){OCTET}(?:\.{OCTET}){{3}}(?=:\d| port )", "[host]"),
        (r"(?<![\w:])(?:fe80|f[cd][0-9a-f]{2}|2[0-9a-f]{3})(?::[0-9a-f]{0,4}){3,7}(?![\w:])",
         "[host]"),
    ]
]  # fmt: skip


def hide_shapes(text: str) -> str:
    text = hide_addresses(text)
    for shape, replacement in _SHAPES:
        text = shape.sub(replacement, text)
    return text


def hide_paths(text: str, project: Path | None) -> str:
    """Paths in the project become relative, and system paths stay."""
    if project and len(project.parts) > 1 and str(project) in text:
        root = re.escape(str(project))
        text = re.sub(rf"{_PATH_START}{root}/(?=[^\s/])", "", text)
        text = re.sub(rf"{_PATH_START}{root}/?(?![\w.-])", ".", text)
    # The folders above the project are known, so their spaces cannot be taken for a path's end.
    if project:
        for folder in project.parents:
            if " " in str(folder):
                text = text.replace(str(folder), str(folder).replace(" ", "_"))
    return _PATH.sub(_file_name_only, text)


def _file_name_only(match: re.Match[str]) -> str:
    path = match[0]
    if _SYSTEM_PATH.match(path) and not re.search("/(?:home|Users)/", path):
        return path
    name = re.split(r"[/\\]", path)[-1]
    if "." in name and not _HOME.search(path):
        return f"[path]/{name}"
    return "[path]"
