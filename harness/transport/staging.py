"""The one folder that the harness keeps on a device, as scripts for mksh, dash and busybox.

files/DIGEST/NAME   pushed content. It gets there by a rename, once its sums have been checked
tmp/SESSION-N       scratch folders, and content on its way in
"""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from harness.errors import RackError
from harness.transport.parcel import Item, Parcel, read_sums

KEEP_DAYS = 7
RESERVE = 16 << 20
"""Storage that a push leaves free."""
_BATCH = 100

# adbd changes its user with `adb root`, and back at a reboot. Each user has a folder.
FIND_ROOT = """\
if [ -d /data/local/tmp ] && [ -w /data/local/tmp ]; then root=/data/local/tmp/gpu-harness
  [ ! -e $root ] || { [ -O $root ] && [ -w $root ]; } || root=$root-$(id -u)
elif [ "${HOME:-/}" != / ] && [ -w "$HOME" ]; then root=$HOME/.cache/gpu-harness-device
else root=/tmp/gpu-harness-$(id -u); fi"""

# Programs are run from there, so a folder that someone else has put in /tmp will not do.
_ENTER = f"""{FIND_ROOT}
[ -d "$root/files" ] && [ -d "$root/tmp" ] ||
  (umask 077; mkdir -p "$root/files" "$root/tmp") || exit
case $root in /tmp/*) [ -O "$root" ] && [ ! -L "$root" ] ||
  {{ echo "$root belongs to another user" >&2; exit 1; }};; esac
cd "$root" || exit
free_kb() {{ set -- $(df -Pk . 2>/dev/null | tail -n 1); echo "$4"; }}"""

# Android 7's find has no -mmin. Its -mtime +1 is a day, and GNU's two.
_PRUNE = f"""\
find files -mindepth 1 -maxdepth 1 -mtime +{KEEP_DAYS} -exec rm -rf {{}} + </dev/null
find tmp -mindepth 1 -maxdepth 1 -mtime +1 -exec rm -rf {{}} + </dev/null"""
_REPORT = 'echo "free $(free_kb)"; echo "root $root"'


@dataclass(frozen=True)
class Stock:
    root: str
    intact: bool
    """Whether the parcel is there already, with every sum right."""
    free: int | None
    lacks_tool: bool
    """Then the parcel was not looked for."""

    def folder(self, parcel: Parcel) -> str:
        return f"{self.root}/files/{parcel.digest}"


def room_for(parcel: Parcel) -> int:
    return parcel.size + 4096 * len(parcel.items) + RESERVE


def survey(parcel: Parcel, prune: bool) -> str:
    """Looks for the parcel, and with `prune` drops what has not been used for long.

    Content is read back, since a workload may have changed it, and a phone that resets soon
    after a push keeps the names and loses the bytes.
    """
    folder, works = f"files/{parcel.digest}", "true"
    tool = parcel.tool
    if tool:
        own_sum = read_sums(tool.items[0], for_tool=True).check
        works = f'[ "$({_tool(parcel)} {_tool(parcel)} 2>/dev/null)" = {own_sum} ]'
        if prune:
            works += f" && touch files/{tool.digest}"
    return f"""{_ENTER}
if ! {{ {works}; }}; then echo toolless
elif [ ! -e {folder} ]; then :
elif (cd {folder} && {_sums_match(parcel)}) 2>/dev/null; then touch {folder}; echo intact
else rm -rf {folder}; fi
{_PRUNE if prune else ""}
{_REPORT}
"""


def make_room(parcel: Parcel, in_use: Collection[str], session: str) -> str:
    """Drops what killed runs have left, then content, starting with that unused for longest."""
    return f"""{_ENTER}
find tmp -mindepth 1 -maxdepth 1 -mmin +10 ! -name '{session}-*' -exec rm -rf {{}} +
for digest in $(ls -tr files); do
  [ "$(free_kb)" -gt {room_for(parcel) >> 10} ] && break
  case " {" ".join(sorted(in_use))} " in *" $digest "*) ;; *) rm -rf "files/$digest";; esac
done
{_REPORT}"""


def read_stock(text: str) -> Stock:
    match = re.search(r"^(?:(intact|toolless)\n)?free (.*)\nroot (.*)\n\Z", text, re.M)
    if not match:
        raise RackError(f"the device's shell gave an answer that makes no sense: {text[-200:]!r}")
    free = int(match[2]) << 10 if match[2].isdecimal() else None
    return Stock(match[3], match[1] == "intact", free, match[1] == "toolless")


def receive(parcel: Parcel, stage: str) -> str:
    """Takes the parcel's stream from standard input. A folder needs `verify` after it.

    With a tool, its receipts come on standard output.
    """
    enter = f"{_ENTER}\nmkdir tmp/{stage} && cd tmp/{stage} || exit"
    if not parcel.is_file:
        paced = f"{_tool(parcel)} --copy 3>&1 >/dev/null | " if parcel.tool else ""
        return f"{enter}\n{{ {paced}tar -xmof -; }} 4>&1"
    (item,) = parcel.items
    path = shlex.quote(f"./{item.name}")
    if parcel.tool:
        # It sums the bytes as it writes them, while the next are on their way.
        copy = f"{{ sum=$({_tool(parcel)} --copy 3>{path}); }} 4>&1"
        intact = f'[ "$sum" = {parcel.sums[item].check} ]'
    else:
        copy, intact = f"cat >{path}", _sums_match(parcel)
    return f"""{enter}
{copy} && chmod {item.mode:o} {path} || exit
{_commit(parcel, stage, intact)}"""


def verify(parcel: Parcel, stage: str) -> str:
    return f"{_ENTER}\ncd tmp/{stage} || exit\n{_commit(parcel, stage, _sums_match(parcel))}\n"


def make_scratch(name: str) -> str:
    return f'{_ENTER}\nmkdir tmp/{name} && echo "$root/tmp/{name}"'


def remove_stage(name: str) -> str:
    return f'{FIND_ROOT}\nrm -rf "$root/tmp/{name}"'


def remove_session(session: str) -> str:
    return f'{FIND_ROOT}\nrm -rf "$root"/tmp/{session}-*'


def _commit(parcel: Parcel, stage: str, intact: str) -> str:
    folder = f"files/{parcel.digest}"
    return f"""{intact} || {{ echo "it arrived damaged" >&2; exit 1; }}
cd "$root" || exit
if [ -d {folder} ]; then rm -rf tmp/{stage}; else mv tmp/{stage} {folder}; fi"""


def _tool(parcel: Parcel) -> str:
    assert parcel.tool
    return f'"$root/files/{parcel.tool.digest}/{parcel.tool.name}"'


def _sums_match(parcel: Parcel) -> str:
    """A condition. Each sha1sum prints odd names its own way, so those go by standard input."""
    plain = [item for item in parcel.sums if item.name.isprintable() and "\\" not in item.name]
    tests = [f"[ -e {shlex.quote('./' + parcel.name)} ]"]
    for start in range(0, len(plain), _BATCH):
        tests.append(_sums_of(parcel, plain[start : start + _BATCH], ""))
    tests += [_sums_of(parcel, [item], "<") for item in set(parcel.sums) - set(plain)]
    return " &&\n".join(tests)


def _sums_of(parcel: Parcel, items: Sequence[Item], redirection: str) -> str:
    files = redirection + shlex.join(f"./{item.name}" for item in items)
    if parcel.tool:
        command = f"{_tool(parcel)} {files}"
    else:
        command = f"sha1sum {files} | cut -c1-40"
    sums = "\n".join(parcel.sums[item].check for item in items)
    return f'{{ sums=$({command}); [ "$sums" = "{sums}" ]; }}'
