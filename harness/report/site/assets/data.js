// Reads the shards that the builder wrote. They are scripts, since file:// pages cannot fetch.
"use strict";

const Data = (() => {
  const FIRST_CODE = 35;
  const shards = new Map();
  const matrices = new Map();

  window.harnessData = (value) => {
    document.currentScript.value = value;
  };

  function load(path) {
    if (!shards.has(path)) {
      shards.set(
        path,
        new Promise((resolve, reject) => {
          const script = h("script", { src: path });
          script.onload = script.onerror = () => {
            script.remove();
            if (script.value) return resolve(script.value);
            shards.delete(path);
            reject(
              new Error(`${path} did not load. If the site was just rebuilt, reload the page.`),
            );
          };
          document.head.append(script);
        }),
      );
    }
    return shards.get(path);
  }

  async function start() {
    const site = await load(document.body.dataset.index);
    site.runs.forEach((run, at) => {
      run.at = at;
    });
    const latest = site.runs.at(-1);
    // Each cell's latest verdict. Where that is not just the latest run, it is drawn like a run.
    const standing = site.standing ? { ...site.standing, id: "", at: Infinity } : latest;
    Object.assign(Data, { site, runs: site.runs, latest, standing });
  }

  /** As the commands name one: by its id, the start or end of that, "latest" or "previous". */
  function run(name) {
    if (!name) return Data.standing;
    const found =
      Data.runs.find(({ id }) => id === name) ??
      new Map([
        ["latest", Data.latest],
        ["previous", Data.runs.at(-2)],
      ]).get(name.toLowerCase());
    if (found) return found;
    const alike = Data.runs.filter(({ id }) => id.startsWith(name) || id.endsWith(name));
    if (alike.length === 1) return alike[0];
    if (alike.length) throw new Error(`"${name}" could be ${alike.length} runs. Give more of it.`);
    throw new Error(`This site has no run "${name}". Old runs may have been pruned.`);
  }

  /** What the device that has this name today was called in a run. */
  const nameIn = (ofRun, today) => ofRun.renamed.find(([, now]) => now === today)?.[0] ?? today;

  /** A run that is older than any that the site holds has only its id, and is at -1. */
  const anyRun = (id) => Data.runs.find((one) => one.id === id) ?? { id, at: -1 };

  const rowKey = (row) =>
    JSON.stringify([row.case, row.api, row.subject, row.version].map((part) => part || null));

  /** Which entry of a run's palette a device has in a row's string of codes; below 0 for none. */
  const code = (codes, column) => (codes.charCodeAt(column) || 0) - FIRST_CODE;
  const kind = (ofRun, entry) => (entry < 0 ? null : Data.site.kinds[ofRun.kinds[entry]]);

  class Matrix {
    constructor(ofRun, shard) {
      Object.assign(this, shard, { run: ofRun });
      this.rows.forEach((row, at) => {
        row.at = at;
      });
      for (const [device, setup, facts] of ofRun.last_facts) {
        this.devices[device].setups[setup].facts = facts;
      }
      const renamed = new Map(ofRun.renamed);
      this.devices.forEach((device, at) => {
        device.at = at;
        device.today = renamed.get(device.name) ?? device.name;
        device.facts = device.setups.map((setup) => setup.facts);
        device.software = device.facts.some((facts) => facts.software);
        device.about = Phones.about(device.name, device.facts);
      });
      this.rowsByKey = new Map(this.rows.map((row) => [rowKey(row), row]));
      this.devicesByName = new Map(this.devices.map((device) => [device.name, device]));
    }

    kind(row, device) {
      return kind(this.run, code(row.codes, device.at));
    }

    /** The API and facts of the device as this cell saw them. */
    setup(row, device) {
      return device.setups[this.palette[code(row.codes, device.at)]];
    }

    cell(row, device) {
      const found = row && device && this.kind(row, device);
      if (!found) return null;
      return { run: this.run, row, device, kind: found, facts: this.setup(row, device).facts };
    }

    async details(row) {
      return (await load(this.chunks[row.chunk]))[row.at];
    }
  }

  async function matrix(ofRun) {
    const shard = await load(ofRun.matrix);
    if (!matrices.has(ofRun)) matrices.set(ofRun, new Matrix(ofRun, shard));
    return matrices.get(ofRun);
  }

  async function past(row) {
    const { buckets, rosters } = await load(Data.site.history);
    const bucket = await load(buckets[row.bucket % buckets.length]);
    const [, traces = [], earlier = []] =
      bucket.find(([key]) => JSON.stringify(key) === rowKey(row)) ?? [];
    return { rosters, traces, earlier: new Map(earlier) };
  }

  /** A row in each run that has it: {run, devices, kindOn(device), metrics}, by today's names. */
  async function history(row) {
    const { rosters, traces } = await past(row);
    return traces.map(([at, codes, metrics]) => ({
      run: Data.runs[at],
      devices: rosters[at],
      metrics,
      kindOn: (name) => kind(Data.runs[at], code(codes, rosters[at].indexOf(name))),
    }));
  }

  /** A failing cell's verdicts from before the site's first run, as {run, kind}. Else null. */
  async function earlier(row, device) {
    const told = (await past(row)).earlier.get(device);
    return told?.map(([id, number]) => ({ run: anyRun(id), kind: Data.site.kinds[number] })) ?? null;
  }

  /** Every device ever seen, with its newest facts, its counts by run and its updates. */
  const devices = () => load(Data.site.devices);

  return { load, start, run, nameIn, anyRun, rowKey, code, matrix, history, earlier, devices };
})();
