// Looks up what the builder judged. Which cells pair, and every verdict, come from its tables.
"use strict";

/** Both functions give {changes: [{change, before, after, paired, shifts, timing}], pairings,
 * unanswered}. The last counts later cells without an answer, changed or not. */
const Pairs = (() => {
  const SAME_DEVICE = "same device";

  /** The columns of `earlier` and `later` that are paired under different names, both ways. */
  async function linksOf(earlier, later, tables) {
    const found = new Map();
    if (earlier === later) return found;
    const forward = earlier.at < later.at;
    const shard = await Data.load(tables.links[Math.max(earlier.at, later.at)]);
    for (const [group, ends, paired, apart] of shard[Math.min(earlier.at, later.at)]) {
      const [from, to] = forward ? ends : [...ends].reverse();
      found.set(JSON.stringify(["before", ...group, ...from]), true);
      found.set(JSON.stringify(["after", ...group, ...to]), { from, paired, apart });
    }
    return found;
  }

  const shiftsOf = (before, after) =>
    [
      ["version", before.row.version, after.row.version],
      ...Object.entries(before.facts).map(([name, value]) => [name, value, after.facts[name]]),
    ].filter(([, old, now]) => old != null && now != null && String(old) !== String(now));

  /** A hash is SCHEME-HASH, and those of two schemes show nothing. */
  const wasEdited = (old, now) =>
    old && now && old !== now && old.split("-")[0] === now.split("-")[0];

  async function ofRuns(earlier, later) {
    const [tables, old, now] = await Promise.all([
      Data.load(Data.site.compare),
      Data.matrix(earlier),
      Data.matrix(later),
    ]);
    const links = await linksOf(earlier, later, tables);
    const classOf = new Map(Data.site.kinds.map((kind, at) => [kind, tables.classes[at]]));
    const link = (side, row, device) =>
      links.size &&
      links.get(
        JSON.stringify([
          side,
          row.api ?? null,
          row.subject ?? null,
          device.name,
          row.version ?? null,
        ]),
      );
    const taken = new Uint8Array(old.rows.length * old.devices.length);
    const place = (row, device) => row.at * old.devices.length + device.at;
    const changes = [];
    const pairings = {};
    const { error = 0, absent = 0, unknown = 0 } = later.counts;

    for (const row of now.rows) {
      const sameRow = old.rowsByKey.get(Data.rowKey(row));
      for (const device of now.devices) {
        const after = now.cell(row, device);
        if (!after) continue;
        const { from, paired = SAME_DEVICE, apart } = link("after", row, device) || {};
        const before = from
          ? old.cell(
              old.rowsByKey.get(Data.rowKey({ ...row, version: from[1] })),
              old.devicesByName.get(from[0]),
            )
          : !link("before", row, device) && old.cell(sameRow, old.devicesByName.get(device.name));
        const edited = before && wasEdited(before.hash, after.hash);
        const found =
          before &&
          tables.changes[apart ? 1 : 0][edited ? 1 : 0][classOf.get(before.kind)][
            classOf.get(after.kind)
          ];
        if (!found || found.includes("removed")) {
          changes.push({ change: tables.added[classOf.get(after.kind)], after });
          continue;
        }
        const [change] = found;
        taken[place(before.row, before.device)] = 1;
        pairings[paired] = (pairings[paired] ?? 0) + 1;
        if (change)
          changes.push({ change, before, after, paired, shifts: shiftsOf(before, after) });
      }
    }
    for (const row of old.rows) {
      for (const device of old.devices) {
        const before = !taken[place(row, device)] && old.cell(row, device);
        if (before) changes.push({ change: "removed", before });
      }
    }
    const rank = ({ change }) => Marks.changes.indexOf(change);
    changes.sort((a, b) => rank(a) - rank(b));
    return { changes, pairings, unanswered: error + absent + unknown };
  }

  async function ofShard(path) {
    const shard = await Data.load(path);
    const rows = shard.rows?.map(([name, api, subject, version]) => ({
      case: name,
      api,
      subject,
      version,
    }));
    const places = shard.places?.map(([id, name, software, compile_only]) => ({
      run: Data.runs.find((run) => run.id === id),
      device: { name },
      facts: { software, compile_only },
    }));
    const end = (cell) =>
      cell && { row: rows[cell[0]], ...places[cell[1]], kind: Data.site.kinds[cell[2]] };
    const changes = (shard.changes ?? []).map(([change, before, after, context]) => {
      const [paired, shifts, timing] = shard.contexts[context];
      return { change, before: end(before), after: end(after), paired, shifts, timing };
    });
    const { pairings = {}, unanswered, command } = shard;
    return { changes, pairings, unanswered, command };
  }

  return { ofRuns, ofShard };
})();
