// Bars across devices and lines over runs, both with their spread.
"use strict";

const Charts = (() => {
  const { svg } = Dom;
  const DASHES = ["", "7 3", "2 3", "9 3 2 3", "12 5"];
  const MARGIN = { left: 58, right: 14, top: 26, bottom: 26 };
  const HEIGHT = 230;

  /** Round steps that cover the range. */
  function ticks(low, high) {
    const rough = (high - low || Math.abs(high) || 1) / 4;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough);
    const first = Math.floor(low / step);
    const count = Math.max(1, Math.ceil(high / step) - first);
    return Array.from({ length: count + 1 }, (_, at) => (first + at) * step);
  }

  /** The middle half, in the unit that `Words.amount` gives its median. */
  function range(point, given) {
    const [factor, unit] = Words.scale(point.value, given);
    return { low: Words.number(point.low / factor), high: Words.number(point.high / factor), unit };
  }

  function spread(point, given) {
    if (point.low == null) return "one value";
    const { low, high, unit } = range(point, given);
    return `middle half ${low} to ${high} ${unit} of ${point.samples} samples`;
  }

  function stroke(at) {
    return { class: `series series-${at}`, "stroke-dasharray": DASHES[at] || null };
  }

  function plot(width, { series, unit, label, events = [], most }) {
    const points = series.flatMap((one) => one.points);
    const first = Math.min(...points.map((point) => point.run.at));
    const last = Math.max(...points.map((point) => point.run.at));
    const lowest = Math.min(...points.map((point) => point.low ?? point.value));
    const highest = Math.max(...points.map((point) => point.high ?? point.value));
    // The axis has one unit. Each figure in words has the one that suits it.
    const [factor, axisUnit] = Words.scale(highest, unit);
    const marks = most
      ? ticks(Math.min(lowest, most - 4), most)
      : ticks(Math.min(0, lowest) / factor, highest / factor);
    const steps = marks.map((mark) => mark * factor);
    const inner = width - MARGIN.left - MARGIN.right - 16;
    const x = (at) =>
      MARGIN.left + 8 + (last > first ? (at - first) / (last - first) : 0.5) * inner;
    const y = (value) =>
      HEIGHT -
      MARGIN.bottom -
      ((value - steps[0]) / (steps.at(-1) - steps[0])) * (HEIGHT - MARGIN.top - MARGIN.bottom);
    const path = (own, value) => own.map((point) => `${x(point.run.at)},${y(value(point))}`);
    // The first and the last run have their date, and as many between them as there is room for.
    const gaps = Math.max(1, Math.min(last - first, Math.floor(inner / 180)));
    const dated = new Set(
      Array.from({ length: gaps + 1 }, (_, at) => first + Math.round((at * (last - first)) / gaps)),
    );
    const anchors = new Map(last > first ? [[first, "start"], [last, "end"]] : []);

    const drawSeries = ({ name, points: own }, at) =>
      svg(
        `g.series-${at}`,
        svg("polygon.spread", {
          points: [
            ...path(own, (point) => point.high ?? point.value),
            ...path(own, (point) => point.low ?? point.value).reverse(),
          ].join(" "),
        }),
        svg("polyline", { ...stroke(at), points: path(own, (point) => point.value).join(" ") }),
        own.map((point) => [
          point.low != null &&
            svg("line.series", {
              x1: x(point.run.at),
              x2: x(point.run.at),
              y1: y(point.low),
              y2: y(point.high),
            }),
          svg(
            "circle",
            { cx: x(point.run.at), cy: y(point.value), r: inner / own.length < 14 ? 2 : 3 },
            svg(
              "title",
              `${name}, ${Words.moment(point.run)}: ${Words.amount(point.value, unit)}, ` +
                (point.note ?? spread(point, unit)),
            ),
          ),
        ]),
      );

    return svg(
      "svg",
      { width, height: HEIGHT, role: "img", "aria-label": label },
      svg(
        "text",
        { x: MARGIN.left - 8, y: 12, "text-anchor": unit.length > 7 ? "middle" : "end" },
        axisUnit,
      ),
      steps.map((step, at) => [
        svg("line.rule", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(step), y2: y(step) }),
        svg(
          "text",
          { x: MARGIN.left - 8, y: y(step) + 4, "text-anchor": "end" },
          marks[at].toLocaleString("en", {
            notation: marks.at(-1) >= 1e5 ? "compact" : "standard",
            maximumSignificantDigits: 4,
          }),
        ),
      ]),
      [...dated].map((at) =>
        svg(
          "text",
          { x: x(at), y: HEIGHT - 6, "text-anchor": anchors.get(at) ?? "middle" },
          Words.shortened(Words.night(Data.runs[at], Data.runs), 18),
        ),
      ),
      events
        .filter(({ run }) => run.at >= first && run.at <= last)
        .map(({ run, text }) =>
          svg(
            "g.event",
            svg("title", text),
            svg("line", { x1: x(run.at), x2: x(run.at), y1: 16, y2: HEIGHT - MARGIN.bottom }),
            svg("text", { x: x(run.at), y: 12, "text-anchor": "middle" }, "↑"),
          ),
        ),
      series.map(drawSeries),
    );
  }

  /** `series` are {name, points: [{run, value, low, high}]}; `events` are {run, text}. */
  function lines(options) {
    const { series, unit } = options;
    const holder = h("div.plot", { style: { height: `${HEIGHT}px` } });
    new ResizeObserver(() => {
      if (holder.clientWidth) Dom.put(holder, plot(holder.clientWidth, options));
    }).observe(holder);
    const values = series.flatMap(({ name, points }) =>
      points.map((point) => ({ name, point })).reverse(),
    );
    return h(
      "div.chart",
      holder,
      series.length > 1 &&
        h(
          "ul.legend",
          series.map(({ name }, at) =>
            h(
              "li",
              svg(
                "svg",
                { width: 28, height: 8, "aria-hidden": "true" },
                svg("line", { ...stroke(at), x1: 0, x2: 28, y1: 4, y2: 4 }),
              ),
              name,
            ),
          ),
        ),
      h(
        "details",
        h("summary", "As a table"),
        Dom.table(
          options.label,
          ["Device", "Run", "Value", "From"],
          Dom.pagedRows(values, 30, ({ name, point }) =>
            h(
              "tr",
              h("td", name),
              h("td", Words.moment(point.run)),
              h("td", Words.amount(point.value, unit)),
              h("td", point.note ?? spread(point, unit)),
            ),
          ),
        ),
      ),
    );
  }

  /** `items` are {label, point}; each bar starts at zero. */
  function bars(items, unit, size) {
    const most = Math.max(...items.map(({ point }) => point.high ?? point.value)) || 1;
    const share = (value) => `${Math.max(0, (100 * value) / most)}%`;
    const between = ({ low, high }) => h("small", `${low}–${high}`);
    return Dom.paged(
      h("ul.bars"),
      items,
      size,
      ({ label, point }) =>
        h(
          "li",
          { title: `${Words.moment(point.run)}, ${spread(point, unit)}` },
          label,
          h(
            "span.track",
            { "aria-hidden": "true" },
            h("i", { style: { width: share(point.value) } }),
            point.low != null &&
              h("b", { style: { left: share(point.low), width: share(point.high - point.low) } }),
          ),
          h(
            "span.value",
            Words.amount(point.value, unit),
            point.low != null && between(range(point, unit)),
          ),
        ),
      (button) => h("li.rest", button),
    );
  }

  /** One metric of a row's history: each device's points, oldest first. */
  function pointsOf(nights, metric) {
    const byDevice = new Map();
    for (const { run, devices, metrics } of nights) {
      const found = metrics.find(({ name, unit }) => name === metric.name && unit === metric.unit);
      for (const [column, value, low, high, samples] of found?.points ?? []) {
        if (!byDevice.has(devices[column])) byDevice.set(devices[column], []);
        byDevice.get(devices[column]).push({ run, value, low, high, samples });
      }
    }
    return byDevice;
  }

  return { lines, bars, spread, pointsOf, MOST_SERIES: DASHES.length };
})();
