// The list of devices, and the page of each.
"use strict";

const DevicesPage = (() => {
  function row(device) {
    const told = (name) =>
      [...new Set(device.facts.map((facts) => facts[name]).filter(Boolean))].join(", ");
    const [at, last] = device.runs.at(-1);
    const counts = device.standing ?? last;
    const judged = (counts.pass ?? 0) + (counts.failed ?? 0);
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
      h("td", Words.night(Data.runs[at], Data.runs)),
    );
  }

  async function open() {
    const devices = await Data.devices();
    const holder = h("div");
    function update() {
      const wanted = Words.matcher(Route.get("devices"));
      const found = devices.filter(({ name, facts }) => wanted(Words.aboutDevice(name, facts)));
      Dom.put(
        holder,
        found.length
          ? Dom.table(
              "Devices",
              ["Device", "GPU and driver", "System", "Pass rate", "Last run"],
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
              "Each as of its newest run. The pass rate is of the cells that passed or failed.",
            ),
          ),
        ),
        h(
          "div.controls",
          { role: "search" },
          Dom.search("Your phone", "Model or GPU", Route.get("devices"), (value) =>
            Route.set({ devices: value }, { replace: true }),
          ),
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

  function limits(profile, measured, run, device) {
    const show = (name, value) =>
      Array.isArray(value)
        ? value.map(Words.number).join(" × ")
        : LIMITS.has(name)
          ? Words.bytes(value)
          : Words.number(value);
    const own = measured.filter(({ row }) => row.api === profile.api);
    const names = new Set([...own.map(({ limit }) => limit), ...Object.keys(profile.limits)]);
    const rows = [...names].map((name) => {
      const value = profile.limits[name];
      const label = LIMITS.get(name) ?? name.replace(/^max_/, "Max ").replaceAll("_", " ");
      return h(
        "tr",
        h("th", { scope: "row" }, label[0].toUpperCase() + label.slice(1)),
        h(
          "td",
          value == null ? "–" : name === "subgroup_sizes" ? value.join(", ") : show(name, value),
        ),
        h(
          "td",
          own
            .filter(({ limit }) => limit === name)
            .map((found) =>
              h(
                "div",
                h(
                  "a",
                  { href: () => Route.toCell(run, found.row, device), title: found.name },
                  Words.amount(found.value, found.unit),
                ),
                typeof value === "number" &&
                  found.value != null &&
                  h("span.quiet", ` ${Words.percent(found.value, value)}`),
                found.notes.map((note) => h("small", note)),
              ),
            ),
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
        h("tbody", rows),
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

  function failures(matrix, device) {
    const failing = matrix.rows.filter((row) => matrix.kind(row, device)?.tone === "failed");
    const line = (row) => {
      const since = h("td");
      Data.history(row)
        .then(
          (nights) => CellHistory.since(nights, device.name, matrix.run),
          (error) => error.message,
        )
        .then((text) => {
          since.textContent = text;
        });
      return h(
        "tr",
        h(
          "th",
          { scope: "row" },
          Marks.caseName(row, () => Route.toCell(matrix.run, row, device.name)),
        ),
        h("td", Marks.said(matrix.kind(row, device))),
        since,
      );
    };
    return Dom.section(
      ["What fails here", h("small", Words.count(failing.length, "cell"))],
      failing.length
        ? h(
            "div.stacks",
            Dom.table("Failures", ["Case", "Result", "Since"], Dom.pagedRows(failing, 10, line)),
          )
        : h("p.quiet", "No cell fails."),
    );
  }

  function passRate(known) {
    const points = known.runs
      .filter(([, counts]) => counts.pass || counts.failed)
      .map(([at, counts]) => ({
        run: Data.runs[at],
        note: Marks.tally(counts),
        value:
          Math.floor((1000 * (counts.pass ?? 0)) / ((counts.pass ?? 0) + (counts.failed ?? 0))) /
          10,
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
  function identity(setups) {
    const told = setups.filter(({ facts }) => Object.keys(facts).length);
    const labels = [
      ...new Set(told.flatMap(({ facts }) => Words.facts(facts).map(([label]) => label))),
    ];
    return Dom.section(
      "Identity",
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
    const name = Route.get("name");
    const known = (await Data.devices()).find((one) => one.name === name);
    if (!known) throw new Error(`This site has no device "${name}".`);
    const [at, last] = known.runs.at(-1);
    const counts = known.standing ?? last;
    const matrix = await Data.matrix(known.standing ? Data.standing : Data.runs[at]);
    const device = matrix.devicesByName.get(name);
    const profiles = known.profiles ? await Data.load(known.profiles) : [];
    const measured = known.measured ? await Data.load(known.measured[1]) : [];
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
            h("h1", name, Marks.noGpu(device.facts)),
            h("p.quiet", `${Words.moment(Data.runs[at])}: ${Marks.tally(counts)}`),
          ),
          h("a.button", { href: Route.to({ run, devices: `"${name}"` }) }, "Show in the matrix"),
        ),
        failures(matrix, device),
        h("div.cards", identity(device.setups), passRate(known)),
        h(
          "div.cards",
          profiles.map((profile) =>
            limits(profile, measured, Data.runs[known.measured?.[0]], name),
          ),
        ),
      ],
    };
  }

  return { open };
})();
