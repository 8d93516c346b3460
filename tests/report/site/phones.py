"""A made-up rack of phones that ran one model on three versions. None of it was measured."""

from harness.results.cell import Measurement
from tests.report.site.rack import cell, seen, store_of

GIB = 1 << 30
MODEL = "models/hand_landmark.tflite"
KERNEL = "cases/test_relu.py::test_relu"
_NAMES = ("model", "soc", "android", "family", "gpu", "driver", "ram_bytes")
_PHONES = {
    "a": ("SM-S911B", "SM8550", "14", "Adreno", "Adreno 740", "512.676.0", 8 * GIB),
    "b": ("SM-S911U1", "SM8550", "13", "Adreno", "Adreno 740", "512.503.0", 8 * GIB),
    "c": ("Pixel 6", "Tensor", "15", "Mali", "Mali-G78", "r47p0", 8 * GIB),
    "d": ("Pixel 9 Pro", "Tensor G4", "16", "Mali", "Mali G715", "r51p0", 16 * GIB),
    "e": ("M2003J15SC", "MT6769", "12", "Mali", "Mali G52", "r26p0", 3 * GIB),
    "f": ("X-1", "SM8650", "15", "Adreno", "Adreno 750", "512.762.12", 12 * GIB),
}
FACTS = {name: dict(zip(_NAMES, facts, strict=True)) for name, facts in _PHONES.items()}
FACTS["e"]["market_name"] = "Redmi Note 9"
FACTS["f"]["label"] = "Acme Rocket 2"
FACTS["cpu"] = {"gpu": "llvmpipe", "driver": "Mesa 25.0.7", "software": True, "ram_bytes": GIB}


def _attempt(device, version):
    milliseconds = 4.0 + 3 * list(FACTS).index(device)
    figures = (
        Measurement("init", 40 * milliseconds, "ms", better="lower"),
        Measurement("inference", milliseconds, "ms", better="lower"),
        Measurement("cpu inference", 30.0, "ms"),
        Measurement("peak memory", 48 << 20, "bytes"),
        Measurement("operators on GPU", 164, ""),
        Measurement("operators", 164, ""),
    )
    if (device, version) == ("e", "0.10.14"):
        return seen("fail", "allocation")
    if (device, version) == ("b", "0.10.14"):
        return seen("wrong", "execution", measurements=(*figures, Measurement("error", 0.43, "")))
    if (device, version) == ("f", "0.10.14"):
        return seen("unverified")
    return seen(read_back=True, measurements=(*figures, Measurement("error", 2e-4, "")))


def write_phones(folder):
    """0.10.14 breaks two phones, proves nothing on a third, and never ran on the Pixel 9 Pro."""
    cells = []
    for night in range(2):
        for device, facts in FACTS.items():
            cells.append(cell(night, device, KERNEL, seen(read_back=True), facts=facts))
            for version in ("0.10.9", "0.10.11", "0.10.14"):
                if (device, version) != ("d", "0.10.14"):
                    attempt = _attempt(device, version)
                    cells.append(cell(night, device, MODEL, attempt, facts=facts, version=version))
    return store_of(folder, cells)
