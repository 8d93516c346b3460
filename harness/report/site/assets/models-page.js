// One model at a time: its error, speed and memory on each device and version.
"use strict";

const ModelsPage = (() => {
  const figure = (name) => (line) => line.figures[name] && Answers.amount(...line.figures[name]);
  const error = ({ figures }) => {
    const [value] = figures.error ?? [];
    if (value == null) return null;
    return value === 0 || value >= 0.01 ? Words.number(value) : value.toExponential(0);
  };
  const onGpu = ({ figures }) =>
    figures["operators on GPU"] &&
    figures.operators &&
    `${figures["operators on GPU"][0]} of ${figures.operators[0]}`;
  const otherSpeeds = ({ speeds }) =>
    Answers.speeds(speeds.filter(([name]) => name !== "init" && name !== "inference"));
  const COLUMNS = [
    ["Error", error],
    ["Inference", figure("inference")],
    ["vs CPU", (line) => line.speedup && Answers.times(line.speedup)],
    ["Speed", otherSpeeds],
    ["Init", figure("init")],
    ["Peak memory", figure("peak memory")],
    ["Operators on GPU", onGpu],
  ];

  function deviceRow({ device, facts }) {
    const about = [Phones.title(facts), facts.android && `Android ${facts.android}`, facts.gpu];
    return h(
      "tr.on",
      h(
        "th",
        { scope: "rowgroup", colspan: 99 },
        h("b", device),
        Marks.noGpu([facts]),
        h("span.quiet", about.filter(Boolean).map((one) => ` · ${one}`)),
      ),
    );
  }

  function table(model, lines) {
    const columns = COLUMNS.filter(([, text]) => model.table.some(text));
    const draw = (line) => {
      const first = lines[lines.indexOf(line) - 1]?.device !== line.device;
      const figures = h(
        "tr",
        h(
          "th.version",
          { scope: "row" },
          Answers.titleOf(line),
          line.api && h("span.tag", Words.api(line.api)),
        ),
        h("td.outcome", Marks.said(line.kind)),
        columns.map(([heading, text]) =>
          text(line) ? h("td.figure", { "data-heading": heading }, text(line)) : h("td.figure.none", "–"),
        ),
        h("td.date", Answers.dated({ ...line, case: model.case }, line.device, line.run)),
      );
      return [first && deviceRow(line), figures];
    };
    const headings = ["Runtime", "Verdict", ...columns.map(([heading]) => heading), "Date"];
    return Dom.table(model.case, headings, Dom.pagedRows(lines, 100, draw));
  }

  async function open() {
    const models = (await Answers.index()).cases.filter((one) => one.model);
    if (!models.length) {
      return {
        title: "Models",
        content: h(
          "div.card.empty",
          h("h1", "No models yet"),
          h("p", "They appear here after ", h("code", "harness run model.tflite"), "."),
        ),
      };
    }
    const model = await Answers.chosen(models);
    const devices = model.table.map((line) => Phones.about(line.device, [line.facts]));
    const holder = h("div.results");
    return {
      title: "Models",
      update() {
        const wanted = Phones.matcher(Route.get("devices"));
        const lines = model.table.filter((_, at) => wanted(devices[at]));
        Dom.put(
          holder,
          Phones.absent(Route.get("devices"), devices),
          lines.length > 0 && h("div.card.flush.stacks.models", table(model, lines)),
        );
      },
      content: [
        h(
          "div.heading",
          h(
            "div",
            h("h1", model.case),
            h(
              "p.quiet",
              "Each device's latest verdict. The error is relative to the CPU's output. Only a pass has a speed.",
            ),
          ),
        ),
        h(
          "div.controls",
          { role: "search" },
          Dom.select(
            "Model",
            models.map((one) => [one.case, one.case]),
            model.case,
            (of) => Route.set({ of }),
          ),
          Route.search("Your phone", "Model or GPU", "devices"),
        ),
        holder,
      ],
    };
  }

  return { open, identity: ["of"] };
})();
