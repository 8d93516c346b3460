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

  function run(id) {
    const found = id ? Data.runs.find((one) => one.id === id) : Data.standing;
    if (!found) throw new Error(`This site has no run "${id}". Old runs may have been pruned.`);
    return found;
  }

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
      this.devices.forEach((device, at) => {
        device.at = at;
        device.facts = device.setups.map((setup) => setup.facts);
        device.software = device.facts.some((facts) => facts.software);
        device.about = Words.aboutDevice(device.name, device.facts);
      });
      this.rowsByKey = new Map(this.rows.map((row) => [rowKey(row), row]));
      this.devicesByName = new Map(this.devices.map((device) => [device.name, device]));
    }

    kind(row, device) {
      return kind(this.run, code(row.codes, device.at));
    }

    /** The API and facts of the device as this cell saw them. */
    setup(row, device) {
      return device.setups[this.palette[code(row.codes, device.at)]?.[0]];
    }

    cell(row, device) {
      const entry = row && device && this.palette[code(row.codes, device.at)];
      if (!entry) return null;
      const setup = device.setups[entry[0]];
      return {
        run: this.run,
        row,
        device,
        setup,
        kind: this.kind(row, device),
        facts: setup.facts,
        hash: row.hashes[entry[1]],
      };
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

  /** A row in each run that has it: {run, devices, kindOn(device name), metrics}. */
  async function history(row) {
    const { buckets, rosters } = await load(Data.site.history);
    const bucket = await load(buckets[row.bucket % buckets.length]);
    const [, nights = []] = bucket.find(([key]) => JSON.stringify(key) === rowKey(row)) ?? [];
    return nights.map(([at, codes, metrics]) => ({
      run: Data.runs[at],
      devices: rosters[at],
      metrics,
      kindOn: (name) => kind(Data.runs[at], code(codes, rosters[at].indexOf(name))),
    }));
  }

  /** Every device ever seen, with its newest facts, its counts by run and its updates. */
  const devices = () => load(Data.site.devices);

  return { load, start, run, rowKey, code, matrix, history, devices };
})();
