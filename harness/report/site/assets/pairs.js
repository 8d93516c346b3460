// Unpacks a diff that the builder made. The page never compares two cells itself.
"use strict";

const Pairs = (() => {
  /** {changes: [{change, before, after, paired, shifts, detail}], pairings, unanswered, doubts}. */
  async function load(path) {
    const shard = await Data.load(path);
    const rows = shard.rows.map(([name, api, subject, version]) => ({
      case: name,
      api,
      subject,
      version,
    }));
    const places = shard.places.map(([id, name, software, compile_only]) => ({
      run: Data.anyRun(id),
      device: { name },
      facts: { software, compile_only },
    }));
    const end = (cell) =>
      cell && { row: rows[cell[0]], ...places[cell[1]], kind: shard.kinds[cell[2]] };
    const changes = shard.changes.map(([change, before, after, context]) => {
      const [paired, shifts, detail] = shard.contexts[context];
      return { change, before: end(before), after: end(after), paired, shifts, detail };
    });
    return { ...shard, changes };
  }

  return { load };
})();
