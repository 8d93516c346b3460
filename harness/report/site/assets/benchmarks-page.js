// One measurement at a time: across the devices, and over time for those picked.
"use strict";

const BenchmarksPage = (() => {
  const idOf = ({ row, name, unit }) =>
    [row.case, row.api, row.subject, row.version, name, unit].filter(Boolean).join(" ");

  /** Tags for a figure that is not from the latest run, and for what its cell has done since. */
  function age(point, nights, device) {
    if (point.run === Data.latest) return null;
    const now = nights.findLast((night) => night.kindOn(device))?.kindOn(device);
    // After a short run by hand every figure has a date. One stands out if its case has run since.
    const outrun = point.run !== nights.at(-1).run;
    return [
      h(outrun ? "span.tag.old" : "span.tag", Words.night(point.run, Data.runs)),
      now && now.tone !== "pass" && h("span.tag.old", `now ${Marks.say(now)}`),
    ];
  }

  /** The picked devices' newest figure for each version of the subject, if it has several. */
  async function versions(metric, metrics, picked) {
    const withoutVersion = (one) => idOf({ ...one, row: { ...one.row, version: null } });
    const alike = metrics.filter((one) => withoutVersion(one) === withoutVersion(metric));
    if (alike.length < 2) return null;
    const histories = await Promise.all(alike.map((one) => Data.history(one.row)));
    const points = histories.map((nights) => Charts.pointsOf(nights, metric));
    const bars = picked.flatMap((device) =>
      alike.flatMap(({ row }, at) => {
        const point = points[at].get(device)?.at(-1);
        if (!point) return [];
        const label = h("span.who", `${device} · ${row.version}`, age(point, histories[at], device));
        return [{ label, point }];
      }),
    );
    return Dom.section(
      ["Across versions", h("small", metric.row.subject)],
      Charts.bars(bars, metric.unit, 25),
    );
  }

  /** A test is named with its file where another file has one of that name. */
  function choices(metrics) {
    const short = (name) => Words.split(name)[1];
    const namesakes = new Map();
    for (const name of new Set(metrics.map(({ row }) => row.case))) {
      namesakes.set(short(name), (namesakes.get(short(name)) ?? 0) + 1);
    }
    return metrics.map((metric) => {
      const { row } = metric;
      const test = namesakes.get(short(row.case)) > 1 ? row.case : short(row.case);
      const parts = [test, metric.name, Words.api(row.api), Marks.subject(row)];
      return [idOf(metric), parts.filter(Boolean).join(" · ")];
    });
  }

  async function charts(metric, metrics, devices) {
    const { unit } = metric;
    const nights = await Data.history(metric.row);
    const points = Charts.pointsOf(nights, metric);
    const sign = metric.better === "lower" ? 1 : -1;
    const wanted = Phones.matcher(Route.get("devices"));
    const ranked = devices
      .filter(({ name, facts }) => points.has(name) && wanted(Phones.about(name, facts)))
      .map((device) => ({ device, point: points.get(device.name).at(-1) }))
      .sort((a, b) => sign * (a.point.value - b.point.value));
    if (!ranked.length) return h("p.card.empty", "No device matches.");
    const names = ranked.map(({ device }) => device.name);
    const asked = Route.all("plot").filter((name) => names.includes(name));
    const picked = (asked.length ? asked : names.slice(0, 3)).slice(-Charts.MOST_SERIES);
    const pick = (name) => (on) =>
      Route.set(
        {
          plot: on
            ? [...picked, name].slice(-Charts.MOST_SERIES)
            : picked.filter((one) => one !== name),
        },
        "plot",
      );

    const bars = ranked.map(({ device, point }) => {
      const facts = device.facts.filter((_, at) => device.apis[at] === metric.row.api);
      return {
        point,
        label: h(
          "span.who",
          Dom.toggle(device.name, picked.includes(device.name), pick(device.name)),
          Marks.noGpu(facts) ?? h("small", facts[0]?.gpu),
          age(point, nights, device.name),
        ),
      };
    });
    const better = metric.better && `${metric.better} is better`;
    const events = picked.flatMap((name) =>
      CellHistory.updatesOf(
        devices.find((one) => one.name === name),
        metric.row.api,
      ).map(({ run, text }) => ({ run, text: `${name}: ${text}` })),
    );
    const size = Math.max(25, ...picked.map((name) => names.indexOf(name) + 1));
    return h(
      "div.cards",
      Dom.section(
        ["Across devices", h("small", better)],
        h(
          "p.quiet",
          "Each device's newest median, and the middle half of its samples. Tick one to plot it.",
        ),
        Charts.bars(bars, unit, size),
      ),
      h(
        "div",
        h(
          "div.stays",
          await versions(metric, metrics, picked),
          Dom.section(
            ["Over time", h("small", better)],
            Charts.lines({
              series: picked.map((name) => ({ name, points: points.get(name) })),
              unit,
              events,
              label: `${metric.name} over time`,
            }),
            CellHistory.updateList(events),
          ),
        ),
      ),
    );
  }

  async function open() {
    const [metrics, devices] = await Promise.all([Data.load(Data.site.metrics), Data.devices()]);
    if (!metrics.length) {
      return {
        title: "Benchmarks",
        content: h(
          "div.card.empty",
          h("h1", "No benchmarks yet"),
          h(
            "p",
            "They appear here once a case calls ",
            h("code", "kernel.benchmark"),
            " or ",
            h("code", "record"),
            ".",
          ),
        ),
      };
    }
    const metric = Route.get("metric")
      ? metrics.find((one) => idOf(one) === Route.get("metric"))
      : metrics[0];
    if (!metric) throw new Error(`This site has no benchmark "${Route.get("metric")}".`);
    const holder = h("div");
    return {
      title: "Benchmarks",
      async update() {
        const focused =
          holder.contains(document.activeElement) && document.activeElement.dataset.control;
        Dom.put(holder, await charts(metric, metrics, devices));
        [...holder.querySelectorAll("input")]
          .find((one) => one.dataset.control === focused)
          ?.focus();
      },
      content: [
        h(
          "div.heading",
          h("div", h("h1", metric.name, Marks.tags(metric.row)), h("p.quiet", metric.row.case)),
        ),
        h(
          "div.controls",
          { role: "search" },
          Dom.select("Benchmark", choices(metrics), idOf(metric), (id) => Route.set({ metric: id })),
          Route.search("Your phone", "Model or GPU", "devices"),
        ),
        holder,
      ],
    };
  }

  return { open, identity: ["metric"] };
})();
