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
    ["soc", "SoC"],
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
  const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const count = (number, noun, plural = `${noun}s`) =>
    `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
  const number = (value) =>
    value == null
      ? "not a number"
      : value.toLocaleString(
          "en",
          Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
        );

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

  /** Rounds down, so that 100% means all. */
  const percent = (part, whole) => `${Math.floor((1000 * part) / whole) / 10}%`;

  function stamp(run) {
    const [, date, hour, minute] = /^(\d{4}-\d\d-\d\d)(?:T(\d\d):?(\d\d))?/.exec(run.id) ?? [];
    const parsed = new Date(date);
    return isNaN(parsed) ? null : { parsed, time: hour && `${hour}:${minute}` };
  }

  const day = (run) => (stamp(run) ? DAY.format(stamp(run).parsed) : run.id);

  function moment(run) {
    const at = stamp(run);
    if (!at) return run.id;
    return `${day(run)}, ${at.parsed.getUTCFullYear()}${at.time ? ` ${at.time} UTC` : ""}`;
  }

  /** The day, and the time too where that day had several runs. */
  function night(run, runs) {
    const shared = runs.some((other) => other !== run && day(other) === day(run));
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

  /** What a search for a device looks through. */
  const aboutDevice = (name, allFacts) =>
    [
      name,
      ...allFacts.flatMap((known) => [
        known.model,
        known.soc,
        known.vendor,
        known.family,
        known.gpu,
        known.driver,
        known.os,
        known.android && `android ${known.android}`,
        known.software && "software",
        known.compile_only && "compile-only",
      ]),
    ]
      .filter(Boolean)
      .map((part) => `${part}|`)
      .join("");

  /** Every word must occur, or with a comma either list. A name in quotes must match whole. */
  function matcher(query) {
    if (/^".+"$/s.test(query)) return (text) => text.startsWith(`${query.slice(1, -1)}|`);
    const lists = query
      .toLowerCase()
      .replace(/\b(android|adreno) (?=\d)/g, "$1")
      .split(/,\s/)
      .map((list) => list.split(/\s+/).filter(Boolean))
      .filter((list) => list.length);
    return (text) => {
      const packed = text.toLowerCase().replaceAll(" ", "");
      return !lists.length || lists.some((list) => list.every((word) => packed.includes(word)));
    };
  }

  return {
    natural,
    count,
    number,
    bytes,
    amount,
    scale,
    percent,
    day,
    moment,
    night,
    runChoices,
    split,
    fact,
    factValue,
    facts,
    shift,
    aboutDevice,
    matcher,
    api: (name) => APIS.get(name) ?? name,
  };
})();
