"""Cells and profiles as JSON: whole for other tools, and compact for the store."""

import math
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from typing import Any

import msgspec

from harness.results.cell import Api, Artifact, Cell, Measurement, Observation, Stage
from harness.results.private import stored_cell
from harness.results.profile import Facts, Limits, Profile

Record = dict[str, Any]

FORMAT = 1
SHA256 = re.compile(r"[0-9a-f]{64}")
_SAME = {"same": True}
"""Stands in `attempts` for the one whose fields are the cell's own."""
_LEADING = ("run", "case", "device", "api", "subject", "version", "outcome", "stage", "message")
_SCALARS = (str, int, float, type(None))


def _defaults(kind: type[Any]) -> Record:
    return {
        part.name: part.default if part.default_factory is MISSING else part.default_factory()
        for part in fields(kind)
        if part.name not in ("extra", "data")
    }


_DEFAULTS = {kind: _defaults(kind) for kind in (Observation, Cell, Measurement, Artifact)}
_DEFAULTS[Cell] = dict.fromkeys(_LEADING) | _DEFAULTS[Cell]


class FutureFormat(ValueError):
    def __init__(self, found: object):
        super().__init__(
            f"it is in results format {found}, and this release reads format {FORMAT}. "
            "Install a newer release of gpu-harness."
        )


def _written(value: Observation | Measurement | Artifact, whole: bool) -> Record:
    record: Record = {}
    for name, default in _DEFAULTS[type(value)].items():
        item = getattr(value, name)
        if not whole and item == default:
            continue
        if name in ("measurements", "artifacts"):
            item = [_written(part, whole) for part in item]
        elif name == "attempts" and isinstance(value, Cell):
            item = _written_attempts(value, whole)
        elif name == "stages":
            item = {str(stage): outcome for stage, outcome in item.items() if outcome}
            if whole:
                item = dict.fromkeys(map(str, Stage)) | item
        elif name in ("facts", "health", "times"):
            item = {str(key): entry for key, entry in item.items()}
        elif isinstance(item, tuple):
            item = list(item)
        record[name] = item
    for name, item in value.extra.items():
        # Facts that this release cannot read were set aside, and rejoin the others.
        if name in ("facts", "health") and name in _DEFAULTS[type(value)]:
            item = record.get(name, {}) | item
        record[name] = item
    return record


def _written_attempts(cell: Cell, whole: bool) -> list[Record]:
    records = []
    for attempt in cell.attempts:
        if not whole and _decided(attempt, cell):
            records.append(_SAME)
        else:
            records.append(_written(attempt, whole))
    return records


def _decided(attempt: Observation, cell: Cell) -> bool:
    return not attempt.extra and all(
        getattr(attempt, name) == getattr(cell, name) for name in _DEFAULTS[Observation]
    )


def cell_to_json(cell: Cell) -> Record:
    """Every field, all four stages and every attempt whole, as cell.schema.json describes."""
    return _written(cell, whole=True)


def cell_to_stored(cell: Cell) -> Record:
    """The compact form: no fields at their default, and the deciding attempt's text only once."""
    return _written(cell, whole=False)


def _prepared(record: object, kind: type[Any]) -> object:
    """`record` as msgspec can convert it: unknown fields under `extra`, and null as absent."""
    if not isinstance(record, dict):
        return record
    known = _DEFAULTS[kind]
    ready = {name: item for name, item in record.items() if item is not None and name in known}
    extra = {name: item for name, item in record.items() if name not in known}
    for name in ("facts", "health"):
        entries = ready.get(name)
        if isinstance(entries, dict) and not all(isinstance(v, _SCALARS) for v in entries.values()):
            extra[name] = {k: v for k, v in entries.items() if not isinstance(v, _SCALARS)}
            ready[name] = {k: v for k, v in entries.items() if isinstance(v, _SCALARS)}
    for name, part in (("measurements", Measurement), ("artifacts", Artifact)):
        if isinstance(ready.get(name), list):
            ready[name] = [_prepared(item, part) for item in ready[name]]
    if isinstance(ready.get("stages"), dict):
        ready["stages"] = {stage: seen for stage, seen in ready["stages"].items() if seen}
    if kind is Measurement:
        # JSON has no NaN: it was written as null.
        ready.setdefault("value", math.nan)
        ready.setdefault("unit", "")
        if isinstance(ready.get("samples"), list):
            ready["samples"] = [math.nan if one is None else one for one in ready["samples"]]
    if extra:
        ready["extra"] = extra
    return ready


def cell_from_json(record: Mapping[str, Any]) -> Cell:
    """Reads either form. Raises ValueError, which names the field, for what is not a cell."""
    if record.get("format", FORMAT) != FORMAT:
        raise FutureFormat(record["format"])
    ready: Any = _prepared(record, Cell)
    ready.setdefault("api", None)
    attempts = ready.get("attempts")
    if isinstance(attempts, list):
        own = {name: item for name, item in ready.items() if name in _DEFAULTS[Observation]}
        ready["attempts"] = [
            own if attempt == _SAME else _prepared(attempt, Observation) for attempt in attempts
        ]
    return stored_cell(msgspec.convert(ready, Cell))


def measurements_from_json(records: list[Any]) -> tuple[Measurement, ...]:
    ready = [_prepared(record, Measurement) for record in records]
    return msgspec.convert(ready, tuple[Measurement, ...])


def profile_to_json(profile: Profile) -> Record:
    return {
        "api": str(profile.api),
        "facts": dict(profile.facts),
        "features": sorted(profile.features),
        "limits": dict(profile.limits),
        "raw": dict(profile.raw),
    }


def profile_from_json(record: Mapping[str, Any]) -> Profile:
    """Raises ValueError for what is not a profile."""
    return replace(
        Profile(msgspec.convert(record.get("api"), Api), Facts()),
        facts=msgspec.convert(record.get("facts", {}), Facts),
        features=msgspec.convert(record.get("features", []), frozenset[str]),
        limits=msgspec.convert(record.get("limits", {}), Limits),
        raw=msgspec.convert(record.get("raw", {}), dict[str, Any]),
    )
