"""OpenVINO's own format: the graph in an .xml file, and the weights in a .bin beside it."""

from pathlib import Path
from xml.etree import ElementTree

from harness.errors import InputError
from harness.models.graph import Model, Port

_TYPES = {
    "boolean": "bool", "f16": "float16", "f32": "float32", "f64": "float64", "i8": "int8",
    "i16": "int16", "i32": "int32", "i64": "int64", "u8": "uint8", "u16": "uint16",
    "u32": "uint32", "u64": "uint64",
}  # fmt: skip


def read(path: Path) -> Model:
    try:
        layers = ElementTree.parse(path).findall("layers/layer")
        ports = tuple(_port(each, path) for each in layers if each.get("type") == "Parameter")
        constants = [_data(each) for each in layers if each.get("type") == "Const"]
        end = max((int(each["offset"]) + int(each["size"]) for each in constants), default=0)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    except (ElementTree.ParseError, LookupError, ValueError):
        ports = ()
    if not ports:
        raise InputError("is not an OpenVINO model, or is cut short. Export it again.", path)
    weights = path.with_suffix(".bin")
    if end and (not weights.is_file() or weights.stat().st_size < end):
        message = f"keeps its weights in {weights.name}, which is missing or cut short."
        raise InputError(message, path)
    quantised = any(each.get("type") == "FakeQuantize" for each in layers)
    coarse = quantised or any(port.dtype == "float16" for port in ports)
    return Model(path, ports, coarse=coarse, companions=(weights,) if weights.is_file() else ())


def _data(layer: ElementTree.Element) -> dict[str, str]:
    return layer.findall("data")[0].attrib


def _port(layer: ElementTree.Element, path: Path) -> Port:
    name, data = layer.attrib["name"], _data(layer)
    if data["element_type"] not in _TYPES:
        raise InputError(f'its input "{name}" is not numbers, so none can be made.', path)
    sizes = filter(None, data["shape"].replace(" ", "").split(","))
    return Port(name, _TYPES[data["element_type"]], tuple(map(_size, sizes)))


def _size(text: str) -> int | str:
    """An open size reads ?, -1 or, with bounds, 2..8."""
    if text.isdecimal():
        return int(text)
    least, dots, most = text.partition("..")
    return f"?{most or least}" if dots else "?"
