"""Serials and hosts in messages about a connection, told by the words around them.

This needs no inventory, so it also serves stored runs of devices that have since been removed.
"""

import re

SERIAL, HOST, USER = "[serial]", "[host]", "[user]"
HOST_NAME = r"[A-Za-z0-9](?:[\w.-]{0,250}[A-Za-z0-9])?"
OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"

# A transport starts each of its errors with "s23 (adb R5CT90ABCDE): ".
_DEVICE = re.compile(r"\((adb|ssh) (?!usb:|\[(?:serial|host|user)\])([^\n]{1,300}?)\)(?=:)")
_SIGNS = ("(adb ", "(ssh ", "adb server at ", "HostNotFound: ")
_WORDINGS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        # Ours, and execnet's.
        (r"(\badb server at )\S*[^\s.,]", rf"\1{HOST}"),
        (r"(`ssh(?:-copy-id)? )[^\s`]+", rf"\1{HOST}"),
        (r"(\bHostNotFound: )[^\n)]+", rf"\1{HOST}"),
        # adb's.
        (r"\badb-[\w-]{1,80}(?: \(\d+\))?\._adb[\w.-]*", SERIAL),
        (r"(\bdevice ')[^'\n]{1,80}(')", rf"\1{SERIAL}\2"),
        # ssh's, which name the host that an alias in ~/.ssh/config stands for.
        (r"(\b(?:connect to host|connection (?:closed|reset) by|negotiate with|disconnect from"
         r"|disconnected from|connection to) )[\w.:%-]+(?= port | closed| timed out)",
         rf"\1{HOST}"),
        (rf"(\b(?:resolve hostname|timeout, server|host key for) ){HOST_NAME}", rf"\1{HOST}"),
        # Android's `android.hardware.foo@2.0.so`, Adreno's `V@0615.0` and `memcpy@GLIBC_2.14`
        # are not logins.
        (r"(?<![\w.@-])[a-z_][\w.-]{1,63}@(?!plt\b|GLIBC|LIBC|CXXABI)"
         rf"(?:[0-9a-f]*(?::[0-9a-f]*){{2,7}}(?=: )|(?=[a-z]){HOST_NAME}"
         rf"|{OCTET}(?:\.{OCTET}){{3}})",
         f"{USER}@{HOST}"),
    ]
]  # fmt: skip


def about_a_connection(text: str) -> bool:
    return any(sign in text for sign in _SIGNS)


def devices_named_in(text: str) -> list[tuple[str, str]]:
    """The kind, "adb" or "ssh", and the address of each device whose error the text holds."""
    return _DEVICE.findall(text)


def is_serial(kind: str, address: str) -> bool:
    return kind == "adb" and not re.search(r":\d+$", address)


def hide_addresses(text: str) -> str:
    def hidden(device: re.Match[str]) -> str:
        kind, address = device.groups()
        label = SERIAL if is_serial(kind, address) else HOST
        return f"({kind} {label})"

    text = _DEVICE.sub(hidden, text)
    for wording, replacement in _WORDINGS:
        text = wording.sub(replacement, text)
    return text
