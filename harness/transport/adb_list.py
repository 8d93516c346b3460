"""An adb server's list of devices, whose columns cannot be split on spaces. Pure."""

import re
from dataclasses import dataclass

_STATES = (
    "device|offline|unauthorized|authorizing|connecting|bootloader|recovery|rescue|sideload|host|"
    "detached|unknown|no permissions"
)
_DETAILS = r"(?:\s+(?:usb:\S+|\d[\w.-]*))?(?:\s+(?:product|model|device|transport_id):.*)?"
# A serial may hold a state's word, so what follows the state has to fit too.
_ROWS = (
    re.compile(r"(?P<serial>.*?)\s++(?P<state>no permissions)\b(?P<rest>.*)"),
    re.compile(rf"(?P<serial>.*?)\s++(?P<state>{_STATES})(?P<rest>{_DETAILS})\s*"),
    re.compile(rf"(?P<serial>.*?)\s++(?P<state>{_STATES})(?P<rest>\s.*)"),
)
_LONGEST_ROW = 600


@dataclass(frozen=True)
class Attached:
    serial: str
    state: str
    usb: str | None = None
    """Its port, such as "1-4.2"."""
    model: str | None = None

    def answers_to(self, address: str) -> bool:
        return address == self.serial or (self.usb is not None and address == f"usb:{self.usb}")


def parse_list(text: str) -> list[Attached]:
    devices = []
    for line in text.splitlines():
        if len(line) > _LONGEST_ROW:
            continue
        row = next(filter(None, (pattern.fullmatch(line) for pattern in _ROWS)), None)
        if row:
            # The libusb back end leaves out "usb:".
            usb = re.search(r"\susb:(\S+)|^\s+(\d[\w.-]*)(?:\s|$)", row["rest"])
            model = re.search(r"\smodel:(\S+)", row["rest"])
            port = (usb[1] or usb[2]) if usb else None
            devices.append(Attached(row["serial"], row["state"], port, model[1] if model else None))
    return devices


def is_network(address: str) -> bool:
    """Whether it is host:port, which the server has to be told to connect to."""
    return not address.startswith("usb:") and bool(re.fullmatch(r"\S+:\d{1,5}", address))
