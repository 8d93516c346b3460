// Turns a run and the filters of the URL into the columns and lines of the matrix.
"use strict";

const Layout = (() => {
  const FOLD_ABOVE = 40;
  const GROUPINGS = [
    ["", "Device"],
    ["gpu", "GPU"],
    ["android", "Android version"],
    ["driver", "Driver"],
    ["version", "Subject version"],
  ];

  function band(grouping, facts) {
    if (grouping === "gpu") return facts.gpu ?? "Unknown GPU";
    if (grouping === "android") {
      if (facts.android) return `Android ${facts.android}`;
      return facts.os ? "Not Android" : "Unknown";
    }
    if (facts.driver == null) return "Unknown driver";
    return [facts.family, facts.driver].filter(Boolean).join(" ");
  }

  /** A device whose GPU or driver differs between its APIs has a column in each band. */
  function deviceColumns(devices, grouping) {
    const columns = devices.flatMap((device) => {
      if (!grouping) return [{ device, band: "", setups: device.setups }];
      const told = device.setups.filter((setup) => Object.keys(setup.facts).length);
      const bands = new Map();
      for (const setup of device.setups) {
        // A cell that never reached its device has no facts, and stays beside those that did.
        const like = told.includes(setup)
          ? setup
          : (told.find((other) => other.api === setup.api) ?? told[0] ?? setup);
        const name = String(band(grouping, like.facts));
        bands.set(name, [...(bands.get(name) ?? []), setup]);
      }
      return [...bands].map(([name, setups]) => ({ device, band: name, setups }));
    });
    return columns.sort((a, b) => Words.natural(a.band, b.band));
  }

  const versionColumns = (matrix, devices, rows) =>
    matrix.versions.flatMap(([subject, version]) => {
      const own = rows.filter((row) => row.subject === subject && row.version === version);
      const name = [subject, version].filter(Boolean).join(" ");
      return devices
        .filter((device) => own.some((row) => matrix.kind(row, device)))
        .map((device) => ({ device, band: name, setups: device.setups, subject, version }));
    });

  /** One line for all versions of a case. */
  function mergeVersions(rows) {
    const merged = new Map();
    for (const row of rows) {
      const head = { ...row, version: null };
      const key = Data.rowKey(head);
      if (!merged.has(key)) merged.set(key, { ...head, byVersion: new Map() });
      merged.get(key).byVersion.set(row.version, row);
    }
    return [...merged.values()];
  }

  /** The row behind a line in a column, or null where the two have nothing to do with each other. */
  function rowAt(matrix, line, column) {
    if (line.byVersion) {
      if (line.subject !== column.subject) return null;
      return line.byVersion.get(column.version) ?? { ...line, version: column.version, codes: "" };
    }
    if (column.setups.length === column.device.setups.length) return line;
    const setup = matrix.setup(line, column.device);
    const here = setup
      ? column.setups.includes(setup)
      : column.setups.some((own) => own.api === line.api);
    return here ? line : null;
  }

  /** `changeAt(row, device)` names a cell's change since the run before, if it has one. */
  function build(matrix, filters, changeAt) {
    const wantedDevice = Phones.matcher(filters.devices);
    const wantedCase = Words.matcher(filters.q);
    const devices = matrix.devices
      .filter((device) => wantedDevice(device.about))
      .sort((a, b) => a.software - b.software);
    let rows = matrix.rows.filter(
      (row) =>
        (!filters.api || row.api?.toLowerCase() === filters.api) &&
        wantedCase([row.case, row.api, row.subject, row.version].join("|")),
    );
    let columns;
    if (filters.by === "version") {
      rows = rows.filter((row) => row.version);
      columns = versionColumns(matrix, devices, rows);
      rows = mergeVersions(rows);
    } else {
      columns = deviceColumns(devices, filters.by);
    }

    const groups = new Map();
    for (const line of rows) {
      const own = columns.map((column) => rowAt(matrix, line, column));
      const kinds = own.map((row, at) => row && matrix.kind(row, columns[at].device));
      const seen = [...new Set(kinds)].filter(Boolean);
      const changes = new Set(own.map((row, at) => row && changeAt(row, columns[at].device)));
      const troubled =
        seen.some((kind) => kind.tone === "failed" || kind.flaky) || changes.has("regression");
      const silent =
        seen.some((kind) => Marks.UNANSWERED.includes(kind.counted)) || changes.has("lost");
      const results = new Set(
        seen.filter((kind) => kind.verdict).map((kind) => `${kind.outcome} ${kind.stage}`),
      );
      if (
        !seen.length ||
        (filters.failures && !troubled && !silent) ||
        (filters.differ && results.size < 2) ||
        (filters.changed && ![...changes].some(Boolean))
      )
        continue;

      const [name] = Words.split(line.case);
      if (!groups.has(name)) {
        groups.set(name, { name, rows: [], counts: columns.map(() => ({})), troubled: false });
      }
      const group = groups.get(name);
      group.rows.push({
        row: line,
        failed: kinds.filter((kind) => Marks.FAILING.includes(kind?.counted)).length,
      });
      group.troubled ||= troubled;
      kinds.forEach((kind, at) => {
        const counts = group.counts[at];
        const name = kind?.counted ?? "no cell";
        if (own[at]) counts[name] = (counts[name] ?? 0) + 1;
      });
    }

    const shown = [...groups.values()].reduce((sum, group) => sum + group.rows.length, 0);
    const narrowed = filters.q || filters.failures || filters.differ || filters.changed;
    const lines = [...groups.values()].flatMap((group) => {
      const usual = filters.fold
        ? filters.fold === "none"
        : Boolean(shown <= FOLD_ABOVE || narrowed || group.troubled);
      group.open = usual !== filters.flip.includes(group.name);
      return [{ group }, ...(group.open ? group.rows : [])];
    });
    return { columns, lines, shown, devices: new Set(columns.map(({ device }) => device)).size };
  }

  return { GROUPINGS, build, rowAt };
})();
