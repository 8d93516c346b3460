// The list of devices, and the page of each.
"use strict";

const DevicesPage = (() => {
  function row(device) {
    const told = (name) =>
      [...new Set(device.facts.map((facts) => facts[name]).filter(Boolean))].join(", ");
    const counts = device.standing ?? device.runs.at(-1)[1];
    const judged = Marks.tested(counts);
    return h(
      "tr",
      h(
        "th",
        { scope: "row" },
        h("a", { href: Route.toDevice(device.name) }, device.name),
        Marks.noGpu(device.facts),
        h("small", told("model")),
      ),
      h("td", told("gpu"), h("small", told("driver"))),
      h("td", told("android") ? `Android ${told("android")}` : told("os"), h("small", told("soc"))),
      h(
        "td",
        h("span.rate", Marks.bar(counts), judged ? Words.percent(counts.pass ?? 0, judged) : "–"),
        h("small", Marks.tally(counts)),
      ),
      h("td", device.answered ? Words.night(Data.anyRun(device.answered), Data.runs) : "Never"),
    );
  }

  async function open() {
    const devices = await Data.devices();
    const holder = h("div");
    function update() {
      const wanted = Phones.matcher(Route.get("devices"));
      const found = devices.filter(({ name, facts }) => wanted(Phones.about(name, facts)));
      Dom.put(
        holder,
        found.length
          ? Dom.table(
              "Devices",
              ["Device", "GPU and driver", "System", "Pass rate", "Last answered"],
              Dom.pagedRows(found, 200, row),
            )
          : h("p.card.empty", "No device matches."),
      );
    }
    return {
      title: "Devices",
      update,
      content: [
        h(
          "div.heading",
          h(
            "div",
            h("h1", Words.count(devices.length, "device")),
            h(
              "p.quiet",
              "Each as it last answered. The pass rate is of the cells that passed or failed.",
            ),
          ),
        ),
        h(
          "div.controls",
          { role: "search" },
          Route.search("Your phone", "Model or GPU", "devices"),
        ),
        h("div.card.flush.stacks.roster", holder),
      ],
    };
  }

  return { open };
})();

const DevicePage = (() => {
  const LIMITS = new Map([
    ["max_allocation", "Largest allocation"],
    ["max_binding", "Largest buffer of a kernel"],
    ["max_uniform", "Largest uniform buffer"],
    ["memory", "Memory"],
    ["local_memory", "Local memory"],
    ["buffer_alignment", "Buffer alignment"],
    ["max_scalars", "Scalar arguments"],
  ]);

  /** A size that its unit would round, such as 4 GiB less one byte, is spelt out as well. */
  function size(value) {
    const [factor] = Words.scale(Number(value), "B");
    const round = typeof value === "number" && value % factor === 0 && value / factor < 1024;
    return [Words.bytes(Number(value)), !round && h("small", `${Words.number(value)} B`)];
  }

  function advertised(name, value) {
    if (value == null) return "–";
    if (Array.isArray(value)) {
      return value.map(Words.number).join(name === "subgroup_sizes" ? ", " : " × ");
    }
    return LIMITS.has(name) ? size(value) : Words.number(value);
  }

  /** One from before an update is not held against what the device advertises now. */
  function measurement(found, limit) {
    const run = Data.anyRun(found.run);
    const href = () => Route.toCell(run, found.row, found.device);
    const amount = Words.amount(found.value, found.unit);
    const value = LIMITS.has(found.limit) ? Words.inBytes(found.value, found.unit) : found.value;
    const outdated = found.since.length > 0;
    const then = found.since.map(([fact, old]) => `${Words.fact(fact)} ${old}`).join(", ");
    return h(
      outdated ? "div.outdated" : "div",
      run.at < 0 ? amount : h("a", { href, title: found.name }, amount),
      !outdated &&
        value !== null &&
        Number(limit) > 0 &&
        h("span.quiet", ` ${Words.percent(value, Number(limit))}`),
      Marks.tags({ ...found.row, api: null }),
      outdated && h("small", `Before an update, on ${then}`),
      run !== Data.latest && h("small", Words.night(run, Data.runs)),
      found.notes.map((note) => h("small", note)),
    );
  }

  function limits(profile, measured) {
    const own = measured.filter(({ row }) => row.api === profile.api);
    const names = new Set([...own.map(({ limit }) => limit), ...Object.keys(profile.limits)]);
    const rows = [...names].map((name) => {
      const value = profile.limits[name];
      const label = LIMITS.get(name) ?? name.replace(/^max_/, "Max ").replaceAll("_", " ");
      return h(
        "tr",
        h("th", { scope: "row" }, label[0].toUpperCase() + label.slice(1)),
        h("td", advertised(name, value)),
        h(
          "td",
          own.filter(({ limit }) => limit === name).map((found) => measurement(found, value)),
        ),
      );
    });
    const raw = Object.entries(profile.raw).map(([name, value]) => [
      name,
      typeof value === "object" ? JSON.stringify(value) : value,
    ]);
    return Dom.section(
      `${Words.api(profile.api)} limits`,
      Dom.table(
        `${Words.api(profile.api)} limits`,
        ["Limit", "Advertised", "Measured"],
        h("tbody.limits", rows),
      ),
      profile.features.length > 0 &&
        h(
          "details",
          h("summary", Words.count(profile.features.length, "feature")),
          h(
            "p.features",
            profile.features.map((name) => [h("code", name), " "]),
          ),
        ),
      raw.length > 0 && h("details", h("summary", "Raw strings"), Dom.pairs(raw)),
    );
  }

  /** No word of comfort where cells have no answer: they may be failing. */
  function failures(matrix, devices, counts) {
    const failing = devices
      .flatMap((device) => matrix.rows.map((row) => matrix.cell(row, device)))
      .filter((cell) => cell && (cell.kind.tone === "failed" || cell.kind.flaky));
    const line = (cell) => {
      const since = h("td");
      CellHistory.since(cell)
        .catch((error) => error.message)
        .then((text) => {
          since.textContent = text;
        });
      const href = () => Route.toCell(matrix.run, cell.row, cell.device.name);
      return h(
        "tr",
        h("th", { scope: "row" }, Marks.caseName(cell.row, href)),
        h("td", Marks.said(cell.kind)),
        since,
      );
    };
    const unanswered = Marks.sum(counts, Marks.UNANSWERED);
    const listed = Object.fromEntries([...Marks.FAILING, "flaky"].map((one) => [one, counts[one]]));
    const table = () =>
      Dom.table("Failures", ["Case", "Result", "History"], Dom.pagedRows(failing, 10, line));
    const none = Marks.tested(counts) ? "No cell fails." : "No cell has passed or failed.";
    return Dom.section(
      ["What fails here", h("small", Marks.tally(listed))],
      unanswered > 0 && h("p.notice", `No answer for ${Words.count(unanswered, "cell")}.`),
      failing.length > 0 && h("div.stacks", table()),
      !failing.length && !unanswered && h("p.quiet", none),
    );
  }

  function passRate(known) {
    const points = known.runs
      .filter(([at, counts]) => known.trend.includes(at) && Marks.tested(counts))
      .map(([at, counts]) => ({
        run: Data.runs[at],
        note: Marks.tally(counts),
        value: Math.floor((1000 * (counts.pass ?? 0)) / Marks.tested(counts)) / 10,
      }));
    const events = CellHistory.updatesOf(known);
    return Dom.section(
      ["Pass rate over time", h("small", "of the cells that passed or failed")],
      points.length
        ? Charts.lines({
            series: [{ name: known.name, points }],
            unit: "%",
            most: 100,
            events,
            label: "Pass rate over time",
          })
        : h("p.quiet", "No cell has passed or failed yet."),
      CellHistory.updateList(events),
    );
  }

  /** Facts that all APIs agree on stand once. */
  function identity(known) {
    if (!known.answered) return Dom.section("Identity", h("p.quiet", "It has never answered."));
    const told = known.apis.map((api, at) => ({ api, facts: known.facts[at] }));
    const labels = [
      ...new Set(told.flatMap(({ facts }) => Words.facts(facts).map(([label]) => label))),
    ];
    return Dom.section(
      ["Identity", h("small", `as of ${Words.night(Data.anyRun(known.answered), Data.runs)}`)],
      Dom.pairs(
        labels.map((label) => {
          const values = told
            .map(({ api, facts }) => [api, new Map(Words.facts(facts)).get(label)])
            .filter(([, value]) => value != null);
          return [
            label,
            new Set(values.map(([, value]) => value)).size === 1
              ? values[0][1]
              : h(
                  "span",
                  values.map(([api, value]) =>
                    h("div", value, api && h("span.tag", Words.api(api))),
                  ),
                ),
          ];
        }),
      ),
    );
  }

  async function open() {
    const [asked, every] = [Route.get("name"), await Data.devices()];
    const known =
      every.find((one) => one.name === asked) ?? every.find((one) => one.formerly.includes(asked));
    if (!known) throw new Error(`This site has no device "${asked}".`);
    const { name } = known;
    const [at, last] = known.runs.at(-1) ?? [];
    const counts = known.standing ?? last;
    const matrix = await Data.matrix(known.standing ? Data.standing : Data.runs[at]);
    const devices = matrix.devices.filter((device) => device.today === name);
    const profiles = await Promise.all(known.profiles.map(Data.load));
    const measured = known.measured ? await Data.load(known.measured) : [];
    for (const api of new Set(measured.map(({ row }) => row.api))) {
      if (!profiles.some((one) => one.api === api))
        profiles.push({ api, limits: {}, features: [], raw: {} });
    }
    const run = matrix.run === Data.standing ? null : matrix.run.id;
    return {
      title: name,
      content: [
        h(
          "div.heading",
          h(
            "div",
            h("h1", name, Marks.noGpu(known.facts)),
            h("p.quiet", `${run ? Words.moment(matrix.run) : "Latest verdicts"}: ${Marks.tally(counts)}`),
            known.formerly.length > 0 && h("p.quiet", `Formerly ${known.formerly.join(", ")}`),
          ),
          h("a.button", { href: Route.to({ run, devices: `"${devices[0].name}"` }) }, "Show in the matrix"),
        ),
        failures(matrix, devices, counts),
        h("div.cards", identity(known), passRate(known)),
        h(
          "div.cards",
          profiles.map((profile) => limits(profile, measured)),
        ),
      ],
    };
  }

  return { open };
})();
