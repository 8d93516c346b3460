"""The shards of one run. They depend on no other run, so a later build can keep them."""

import math
import statistics
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from harness.report.site.alike import Alike, Own
from harness.report.site.details import Details, device_option, rerun_command
from harness.report.site.folder import Discarded, Folder
from harness.report.site.kinds import NO_CELL, Json, Look, Palette, code, exact, number, row_name
from harness.report.site.public import Public
from harness.results.cell import Api, Fact, Measurement, Outcome
from harness.results.deletions import Line
from harness.results.expectations import Expectations, Verdict, judge
from harness.results.lines import dump
from harness.results.order import natural, version_order
from harness.results.records import profile_to_json
from harness.results.regression import works
from harness.results.rows import PASS, Row, Seen
from harness.results.statistics import with_totals
from harness.results.store import RunInfo, State, Store

CELLS_PER_CHUNK = 4000
BUCKETS = 1024

_Stored = tuple[tuple[Json, tuple[Measurement, ...]], Own | None]
"""What `Alike` gives for a cell: its entry and its measurements, and what is its own."""


class Setup(msgspec.Struct):
    api: Api | None
    facts: Mapping[str, Fact]


class Measured(msgspec.Struct):
    """What a case found of an advertised limit."""

    run: str
    device: str
    line: Line
    facts: Mapping[str, Fact]
    name: str
    value: float
    unit: str
    limit: str
    notes: list[str]


class Device(msgspec.Struct):
    name: str
    setups: list[Setup]
    counts: dict[str, int]
    """Cells by `Look.counted`."""
    profiles: dict[Api, str]
    measured: list[Measured]


class Trace(msgspec.Struct, array_like=True, gc=False):
    """One row of the matrix."""

    line: Line
    codes: str
    hashes: list[str | None]
    metrics: str
    """As JSON, which history only passes on."""


class Night(msgspec.Struct):
    """What the pages that span runs need of one, and the shards that it is made of."""

    run: str
    unfinished: bool
    matrix: str
    shards: list[str]
    devices: list[Device]
    palette: list[tuple[Look, int, int]]
    """What a code stands for: a look, one of the device's setups and one of the row's hashes."""
    traces: list[Trace]
    metrics: list[tuple[Line, str, str, str | None]]

    @property
    def counts(self) -> Counter[str]:
        return sum((Counter(device.counts) for device in self.devices), Counter())


def bucket(case: str) -> int:
    return zlib.crc32(case.encode()) % BUCKETS


def line_of(row: Seen) -> Line:
    return row.case, row.api, row.subject, row.version


def known_among(rows: Sequence[Row], expectations: Expectations) -> set[tuple[str, int]]:
    """The run and offset of each known failure. Expectations need the rows as they are stored."""
    return {(row.run, row.offset) for row in rows if judge(row, expectations) == Verdict.KNOWN}


def _plain_pass(row: Row) -> bool:
    return row.bare and row.outcome is PASS and not row.flaky and row.stage is None


def _short_hash(case_hash: str) -> str:
    """Scheme and hash are only ever compared, and an import may put any text there."""
    parts = case_hash.rpartition("-")[::2]
    return "-".join(f"{zlib.crc32(part.encode()):x}" for part in parts)


def _point(column: int, measured: Measurement) -> list[object]:
    """The median, then the quartiles and the count of the samples where there are several."""
    samples = [sample for sample in measured.samples if math.isfinite(sample)]
    values = [measured.value]
    if len(samples) > 1:
        values += statistics.quantiles(samples, n=4, method="inclusive")[::2]
    # A count or a size must keep its digits.
    rounded = [value if value % 1 == 0 else float(f"{value:.7g}") for value in values]
    return [column, *rounded, *([len(samples)] if len(samples) > 1 else [])]


class NightWriter:
    """Reads whole cells one row of the matrix at a time.

    The rows are those of the run that `info` describes, or those of the standing at that run.
    """

    def __init__(
        self,
        store: Store,
        info: RunInfo,
        stored: Sequence[Row],
        folder: Folder | Discarded,
        public: Public,
        known: set[tuple[str, int]],
    ):
        self._store, self._info, self._folder = store, info, folder
        self._public, self._hide = public, public.redactor
        self._details = details = Details(store, folder, public)
        self._alike = Alike(store, lambda cell: (details.entry(cell), public.measurements(cell)))
        self._run = self._hide.label("run", info.run)
        self._stored_runs = {self._hide.label("run", run): run for run in {r.run for r in stored}}
        self._known = {(self._hide.label("run", run), offset) for run, offset in known}
        rows = public.rows(stored)
        self._lines: dict[Line, list[Row]] = defaultdict(list)
        for row in rows:
            self._lines[row.case, row.api, row.subject, row.version].append(row)
        names = sorted({row.device for row in rows}, key=natural)
        self._places = {name: place for place, name in enumerate(names)}
        self._setups: list[list[Setup]] = [[] for _ in names]
        self._setup_of: dict[tuple[object, ...], int] = {}
        self._palette: Palette[tuple[Look, int, int]] = Palette()
        self._plain_codes: dict[object, tuple[int, str]] = {}
        self._measured: dict[int, list[Measured]] = defaultdict(list)
        self._metrics: list[tuple[Line, str, str, str | None]] = []

    def write(self) -> Night:
        versions = self._versions()
        rank = {version: place for place, version in enumerate(versions)}
        lines = sorted(
            self._lines,
            key=lambda line: (
                natural(line[0]),
                line[1] or "",
                rank.get(line[2:], -1),
                line[2] or "",
            ),
        )
        rows: list[Json] = []
        traces: list[Trace] = []
        chunks: list[str] = []
        chunk: dict[int, Json] = {}
        # Most cells are plain passes of this run. They have no details, and need no reading.
        detailed = {
            line: [row for row in self._lines[line] if row.run != self._run or not _plain_pass(row)]
            for line in lines
        }
        stored = self._alike.each(
            msgspec.structs.replace(row, run=self._stored_runs[row.run])
            for line in lines
            for row in detailed[line]
        )
        for line in lines:
            cells = self._lines[line]
            details, metrics = self._read(detailed[line], stored)
            chunk[len(rows)] = {"command": rerun_command(cells[0])} | details
            row = self._encode(cells)
            traces.append(Trace(line, row["codes"], row.pop("hashes"), dump(metrics).decode()))
            rows.append(row | {"chunk": len(chunks), "bucket": bucket(line[0])})
            if len(chunk) * len(self._places) >= CELLS_PER_CHUNK or len(rows) == len(lines):
                chunks.append(self._folder.shard(chunk))
                chunk = {}
        devices = self._devices(traces)
        matrix = self._folder.shard(
            {
                "rows": rows,
                "devices": [
                    {"name": one.name, "setups": one.setups, "option": device_option(one.name)}
                    for one in devices
                ],
                "palette": [setup for _, setup, _ in self._palette],
                "versions": versions,
                "chunks": chunks,
            }
        )
        shards = [matrix, *chunks, *self._details.sources.values()]
        shards += [shard for one in devices for shard in one.profiles.values()]
        return Night(
            run=self._run,
            unfinished=self._info.state != State.FINISHED,
            matrix=matrix,
            shards=sorted(set(filter(None, shards))),
            devices=devices,
            palette=list(self._palette),
            traces=traces,
            metrics=self._metrics,
        )

    def _versions(self) -> list[tuple[str | None, str | None]]:
        seen: dict[str | None, set[str]] = defaultdict(set)
        for _, _, subject, version in self._lines:
            if version:
                seen[subject].add(version)
        hide = self._hide.label
        declared = {
            hide("subject", subject): [hide("version", version) for version in versions]
            for subject, versions in self._info.versions.items()
        }
        return [
            (subject, version)
            for subject in sorted(seen, key=natural)
            for version in version_order(seen[subject], declared.get(subject or "", ()))
        ]

    def _encode(self, cells: Sequence[Row]) -> Json:
        codes = [NO_CELL] * len(self._places)
        hashes: Palette[str | None] = Palette()
        for cell in cells:
            own_hash = hashes[cell.case_hash]
            if _plain_pass(cell):
                alike = (cell.device, cell.api, id(cell.facts), id(cell.stages), cell.read_back)
                found = self._plain_codes.get((alike, own_hash))
                if found is None:
                    found = self._plain_codes[alike, own_hash] = self._code(cell, own_hash)
            else:
                found = self._code(cell, own_hash)
            codes[found[0]] = found[1]
        short = [one and _short_hash(one) for one in hashes]
        named = {name: value for name, value in row_name(cells[0]).items() if value is not None}
        return named | {"codes": "".join(codes), "hashes": short}

    def _code(self, cell: Row, own_hash: int) -> tuple[int, str]:
        """The cell's place in its row, and its code."""
        place = self._places[cell.device]
        look = Look.of(cell, known=(cell.run, cell.offset) in self._known)
        return place, code(self._palette[look, self._setup(place, cell), own_hash])

    def _setup(self, place: int, cell: Row) -> int:
        key = (place, cell.api, id(cell.facts))
        if key not in self._setup_of:
            facts = {name: fact for name, fact in cell.facts.items() if fact is not None}
            setup, setups = Setup(cell.api, exact(facts)), self._setups[place]
            if setup not in setups:
                setups.append(setup)
            self._setup_of[key] = setups.index(setup)
        return self._setup_of[key]

    def _read(self, rows: Sequence[Row], stored: Iterator[_Stored]) -> tuple[Json, list[Json]]:
        """The details and the measurements of one row. `stored` has the written cells, in order."""
        entries: Palette[bytes] = Palette()
        at = [entries[b"{}"]] * len(self._places)
        points: dict[tuple[str, str, str | None], list[object]] = defaultdict(list)
        for row in rows:
            place = self._places[row.device]
            elsewhere = {} if row.run == self._run else {"run": row.run}
            if row.offset < 0:
                at[place] = entries[dump({"message": row.message} | elsewhere)]
                continue
            (entry, measurements), own = next(stored)
            if own and "times" in entry:
                entry = entry | self._details.circumstances(own)
            at[place] = entries[dump(entry | elsewhere)]
            for found in with_totals(measurements, whole=works(row)):
                name, unit = self._hide.text(found.name), self._hide.text(found.unit)
                metric = (name, unit, found.better if found.better in ("higher", "lower") else None)
                # The speed of a kernel that gave wrong values is no result.
                timed = row.outcome == Outcome.PASS and not row.ever_wrong
                if math.isfinite(found.value) and (timed or not found.better):
                    if metric not in points and not found.limit:
                        self._metrics.append((line_of(row), *metric))
                    points[metric].append(_point(place, found))
                if found.limit and math.isfinite(found.value):
                    limit, notes = self._hide.text(found.limit), entry.get("notes", [])
                    where = (row.run, row.device, line_of(row), row.facts)
                    measured = Measured(*where, name, found.value, unit, limit, notes)
                    self._measured[place].append(measured)
        details = {"entries": [msgspec.Raw(entry) for entry in entries], "at": at}
        return details, [
            {"name": name, "unit": unit, "better": better, "points": values}
            for (name, unit, better), values in points.items()
        ]

    def _devices(self, traces: Sequence[Trace]) -> list[Device]:
        runs = list(self._stored_runs.values())
        if len(runs) > 1:
            runs.sort(key=self._store.runs().index)
        newest = {key: one for run in runs for key, one in self._store.profiles(run).items()}
        profiles: dict[str, dict[Api, str]] = defaultdict(dict)
        for (device, api), profile in newest.items():
            record = profile_to_json(self._hide.value(profile))
            record["limits"] = {name: value for name, value in record["limits"].items() if value}
            profiles[self._hide.device(device)][api] = self._folder.shard(exact(record))
        counted = [look.counted for look, _, _ in self._palette]
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for place, column in enumerate(zip(*(trace.codes for trace in traces), strict=True)):
            for letter, count in Counter(column).items():
                if letter != NO_CELL:
                    counts[place][counted[number(letter)]] += count
        return [
            Device(name, self._setups[at], dict(counts[at]), profiles[name], self._measured[at])
            for name, at in self._places.items()
        ]
