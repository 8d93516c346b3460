// Numbers, dates, names and facts as people read them.
"use strict";

const Words = (() => {
  const APIS = new Map([
    ["opencl", "OpenCL"],
    ["vulkan", "Vulkan"],
    ["gles", "GLES"],
  ]);
  const FACTS = new Map([
    ["model", "Model"],
    ["label", "Label"],
    ["market_name", "Sold as"],
    ["manufacturer", "Manufacturer"],
    ["codename", "Codename"],
    ["soc", "SoC"],
    ["sdk", "SDK level"],
    ["app_opencl", "Apps may load OpenCL"],
    ["gpu_string", "GPU, as the API says it"],
    ["driver_string", "Driver, as the API says it"],
    ["android", "Android"],
    ["os", "OS"],
    ["build", "Build"],
    ["abi", "ABI"],
    ["ram_bytes", "RAM"],
    ["context", "Context"],
    ["vendor", "Vendor"],
    ["family", "Family"],
    ["gpu", "GPU"],
    ["driver", "Driver"],
    ["compiler", "Compiler"],
    ["driver_package", "Driver package"],
    ["api_version", "API version"],
    ["api", "API"],
    ["software", "Software driver"],
    ["compile_only", "Only Mesa's compiler, not the vendor's driver"],
    ["version", "Version"],
    ["device", "Device"],
  ]);
  const DAY = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeZone: "UTC" });
  const BYTES = new Map([
    ["bytes", 1],
    ...["B", "KiB", "MiB", "GiB", "TiB"].map((name, at) => [name, 1024 ** at]),
    ...["kB", "MB", "GB", "TB"].map((name, at) => [name, 1000 ** (at + 1)]),
  ]);

  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const count = (number, noun, plural = `${noun}s`) =>
    `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;

  /** Integers past 2 ** 53 come as text, which keeps their digits. */
  function number(value) {
    if (value == null) return "not a number";
    if (typeof value === "string") return BigInt(value).toLocaleString("en");
    const large = Math.abs(value) >= 1000;
    const digits = large ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
    return value.toLocaleString("en", digits);
  }

  /** [factor, unit] in which seconds or bytes of about this size read best. */
  function scale(size, unit) {
    const steps =
      unit === "s"
        ? ["ns", "µs", "ms", "s"].map((name, at) => [1000 ** (at - 3), name])
        : ["B", "bytes"].includes(unit)
          ? ["B", "KiB", "MiB", "GiB", "TiB"].map((name, at) => [1024 ** at, name])
          : [];
    return steps.findLast(([factor]) => factor <= size) ?? [1, unit];
  }

  function amount(value, given) {
    const [factor, unit] = scale(value, given);
    return `${number(value && value / factor)} ${unit}`;
  }

  const bytes = (value) => amount(value, "B");

  /** Null for a unit that is no size. */
  const inBytes = (value, unit) => (BYTES.has(unit) ? value * BYTES.get(unit) : null);

  /** Rounds down, so that 100% means all; and 0% means none. */
  function percent(part, whole) {
    const tenths = Math.floor((1000 * part) / whole);
    return part > 0 && tenths === 0 ? "<0.1%" : `${tenths / 10}%`;
  }

  /** The end is kept, since names differ there. */
  function shortened(text, most) {
    const letters = [...text];
    if (letters.length <= most) return text;
    return [...letters.slice(0, most / 2 - 1), "…", ...letters.slice(-most / 2)].join("");
  }

  const bare = (version) => (version ?? "").replace(/^v(?=\d)/i, "");
  const sameVersion = (one, other) => bare(one) === bare(other);

  function stamp(run) {
    const [, date, hour, minute] = /^(\d{4}-\d\d-\d\d)(?:T(\d\d):?(\d\d))?/.exec(run.id) ?? [];
    const parsed = new Date(date);
    return isNaN(parsed) ? null : { parsed, time: hour && `${hour}:${minute}` };
  }

  const day = (run) => (stamp(run) ? DAY.format(stamp(run).parsed) : run.id);

  function moment(run) {
    const at = stamp(run);
    if (!at) return run.id;
    return `${day(run)}${at.time ? ` ${at.time} UTC` : ""}`;
  }

  /** The day, and the time too where that day had several runs. */
  function night(run, runs) {
    const shared = runs.some((other) => other.id !== run.id && day(other) === day(run));
    return shared && stamp(run)?.time ? `${day(run)} ${stamp(run).time}` : day(run);
  }

  /** [value, label] for each run, newest first. */
  function runChoices(runs) {
    const labels = runs.map(moment);
    const shared = (label) => labels.indexOf(label) !== labels.lastIndexOf(label);
    return runs.map((run, at) => [run.id, shared(labels[at]) ? run.id : labels[at]]).reverse();
  }

  /** A case's group and its name within the group. */
  function split(name) {
    const colons = name.indexOf("::");
    if (colons > 0) return [name.slice(0, colons), name.slice(colons + 2)];
    const slash = name.split("[")[0].lastIndexOf("/");
    return slash > 0 ? [name.slice(0, slash), name.slice(slash + 1)] : ["Other cases", name];
  }

  function factValue(name, value) {
    if (value == null) return "unknown";
    if (name === "ram_bytes" && Number(value)) return bytes(Number(value));
    return typeof value === "boolean" ? (value ? "yes" : "no") : String(value);
  }

  const fact = (name) => FACTS.get(name) ?? name;
  const facts = (known) =>
    Object.entries(known)
      .filter(([name, value]) => value != null && name !== "device_id")
      .map(([name, value]) => [fact(name), factValue(name, value)]);
  const shift = ([name, before, after]) =>
    `${fact(name)} ${factValue(name, before)} → ${factValue(name, after)}`;

  /** A version must stand whole or up to a dot: 0.10 finds 0.10.14, and 0.10.1 does not. */
  function finder(word) {
    if (!/^v?\d+(\.\d+)+$/.test(word)) return (text) => text.includes(word);
    const pattern = new RegExp(`(?<!\\d\\.?)${bare(word).replaceAll(".", "\\.")}(?!\\d)`);
    return (text) => pattern.test(text);
  }

  /** Every word must occur, or with a comma either list. A name in quotes must match whole. */
  function matcher(query) {
    if (/^".+"$/s.test(query)) return (text) => text.startsWith(`${query.slice(1, -1)}|`);
    const lists = query
      .toLowerCase()
      // A comma after an open bracket belongs to a case's parameters.
      .split(/(?<!\[[^\]]*),/)
      .map((list) => list.split(/\s+/).filter(Boolean).map(finder))
      .filter((list) => list.length);
    return (text) => {
      const lower = text.toLowerCase();
      return !lists.length || lists.some((list) => list.every((finds) => finds(lower)));
    };
  }

  return {
    natural,
    count,
    number,
    bytes,
    amount,
    scale,
    inBytes,
    percent,
    shortened,
    sameVersion,
    day,
    moment,
    night,
    runChoices,
    split,
    fact,
    factValue,
    facts,
    shift,
    matcher,
    api: (name) => APIS.get(name) ?? name,
  };
})();
