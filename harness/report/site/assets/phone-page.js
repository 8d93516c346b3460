// "Will it work on my phone?" The verdicts are those of `harness allowlist`; this only finds them.
"use strict";

const Answers = (() => {
  const index = () => Data.load(Data.site.answers);
  const titleOf = ({ subject, version }) => [subject, version].filter(Boolean).join(" ");

  /** The case that the address names, or the first, with its shard. */
  async function chosen(cases) {
    const name = Route.get("of");
    const found = name ? cases.find((one) => one.case === name) : cases[0];
    if (!found) throw new Error(`This site has no answers for "${name}".`);
    return { ...found, ...(await Data.load(found.shard)) };
  }

  /** The least RAM and the oldest drivers seen to pass a row's own version, as sentences. */
  async function seenToPass(row) {
    const found = (await index()).cases.find((one) => one.case === row.case);
    const versions = found ? (await Data.load(found.shard)).versions : [];
    return versions.find((one) => titleOf(one) === titleOf(row))?.notes ?? [];
  }

  const amount = (value, unit) =>
    unit === "ms" ? Words.amount(value / 1000, "s") : Words.amount(value, unit).trim();
  const speeds = (figures) =>
    figures.map(([name, value, unit]) => `${name} ${amount(value, unit)}`).join(", ");
  const times = (ratio) => `${ratio.toLocaleString("en", { maximumSignificantDigits: 2 })}×`;

  /** A cell's date, which opens the cell where the site still holds its run. */
  function dated(row, device, id) {
    const run = Data.runs.find((one) => one.id === id);
    const text = Words.day({ id });
    return run ? h("a", { href: () => Route.toCell(run, row, device) }, text) : text;
  }

  return { index, chosen, titleOf, seenToPass, amount, speeds, times, dated };
})();

const PhonePage = (() => {
  // Most cautious first.
  const VERDICTS = new Map([
    ["deny", ["✕", "Fails"]],
    ["unknown", ["○", "Not proven"]],
    ["allow", ["✓", "Works"]],
  ]);
  const ORDER = [...VERDICTS.keys()];
  const PAGE = 24;
  const HINT = "They are a hint and no more: yours may have another driver.";

  function described({ match, names }) {
    const own = { ...match, codename: match.device };
    const facts = { ...own, ...Object.fromEntries(names) };
    const known = [...Phones.names(own), ...names.map(([, name]) => name)];
    return {
      facts,
      title: Phones.title(facts) ?? facts.gpu,
      byName: { fields: Phones.fieldsOf(known) },
    };
  }

  function system({ facts, title }) {
    return [
      !String(title).includes(facts.model) && facts.model,
      facts.android && `Android ${facts.android}`,
      facts.gpu !== title && facts.gpu,
      facts.driver && `driver ${facts.driver}`,
    ]
      .filter(Boolean)
      .join(" · ");
  }

  /** With `likeness` it is another phone than the one asked for, and is drawn without colour. */
  function card(rule, row, likeness) {
    const [sign, word] = VERDICTS.get(rule.verdict);
    const { phone } = rule;
    const units = rule.units > 1 ? ` on ${rule.units} phones` : "";
    const faster = rule.speedup ? `; ${Answers.times(rule.speedup)} the CPU's speed` : "";
    return h(
      likeness ? "li.answer.similar" : "li.answer",
      { "data-verdict": rule.verdict },
      h("b.word", h("span", { "aria-hidden": "true" }, `${sign} `), word),
      h(
        "div",
        h(
          "h3",
          h("span.title", phone.title),
          phone.facts.api && h("span.tag", Words.api(phone.facts.api)),
          likeness && h("span.tag.likeness", likeness),
        ),
        h("p.quiet", system(phone)),
        Dom.pairs([
          ["Evidence", `${rule.reason}${units}`],
          [
            rule.verdict === "deny" ? "Last failed" : "Last run",
            h("span", Answers.dated({ ...row, api: phone.facts.api }, rule.device, rule.run)),
          ],
          ["Speed", rule.speeds?.length ? Answers.speeds(rule.speeds) + faster : null],
          ["Last worked", rule.worked && `with ${rule.worked}`],
        ]),
      ),
    );
  }

  const cards = (rules, draw) =>
    Dom.paged(h("ul.answers"), rules, PAGE, draw, (button) => h("li", button));

  const named = (term, names) => term.test({ fields: Phones.fieldsOf(names) });

  /** The chips of the phone that a term names, from the rack and from the list of common ones. */
  function chipsOfPhone({ text }, devices) {
    const [term] = Phones.terms(text.replace(/android\s*\d+/i, ""));
    if (!term) return [];
    const inRack = devices
      .flatMap((device) => device.facts)
      .filter((facts) => named(term, Phones.names(facts)))
      .map((facts) => ({ socs: Phones.chipOf(facts)?.socs ?? [facts.soc], gpu: facts.gpu }));
    const listed = Data.site.chips.filter((chip) => chip.phones.some((one) => named(term, [one])));
    return [...inRack, ...listed];
  }

  /** The SoCs and GPUs that a term itself names. */
  const chipsNamed = (term, rules) => [
    ...Data.site.chips.filter((chip) => named(term, chip.socs)),
    ...rules.flatMap(({ phone: { facts } }) => [
      ...(named(term, [facts.soc]) ? [{ socs: [facts.soc], gpu: facts.gpu }] : []),
      ...(named(term, [facts.gpu]) ? [{ socs: [], gpu: facts.gpu }] : []),
    ]),
  ];

  function likeness({ facts }, chips) {
    if (chips.some((chip) => chip.socs.some((soc) => Phones.same(soc, facts.soc)))) return "same SoC";
    return chips.some((chip) => Phones.same(chip.gpu, facts.gpu)) ? "same GPU" : null;
  }

  function untested(term, { rules, earlier, row, devices }) {
    const ofPhone = chipsOfPhone(term, devices);
    const chips = ofPhone.length ? ofPhone : chipsNamed(term, rules);
    // Some phones are sold with "5G" in their name and without. For others it is another chip.
    const [shorter] = Phones.terms(term.text.replace(/\(?\b[45]G\b\)?/i, ""));
    const namesakes = rules.filter((rule) => shorter?.test(rule.phone.byName));
    const like = (rule) => (namesakes.includes(rule) ? "similar name" : likeness(rule.phone, chips));
    const similar = rules.filter(like);
    const drawn = cards(similar, (rule) => card(rule, row, like(rule)));
    if (similar.length && !ofPhone.length && !namesakes.length) {
      return [h("p.quiet", `Tested phones with ${term.text} or its GPU. ${HINT}`), drawn];
    }
    const said = [...new Set(chips.map((chip) => chip.socs[0] ?? chip.gpu).filter(Boolean))];
    const which = said.length && said.length <= 3 ? ` (${said.join(" or ")})` : "";
    let advice = "Type its SoC or GPU, such as Snapdragon 8 Gen 2, to see similar phones.";
    if (namesakes.length) {
      advice = `“${shorter.text}” was tested. Its verdict is yours only if it has your model number.`;
    } else if (similar.length) {
      advice = `The phones below share its SoC or GPU${which}. ${HINT}`;
    } else if (chips.length) {
      advice = `No tested phone shares its SoC or GPU${which}.`;
    }
    return [
      h(
        "div.answer",
        { "data-verdict": "untested" },
        h("b.word", h("span", { "aria-hidden": "true" }, "? "), "Not tested"),
        h(
          "div",
          h("h3", h("span.title", term.text)),
          earlier
            .filter(({ phone }) => term.test(phone.byName))
            .map(({ phone, version }) =>
              h("p", `${phone.title} last worked with ${version}: ${system(phone)}.`),
            ),
          h("p.quiet", advice),
        ),
      ),
      similar.length > 0 && drawn,
    ];
  }

  function results(query, known) {
    const { rules, row } = known;
    const terms = Phones.terms(query);
    if (!terms.length) {
      if (!rules.length) return h("p.card.empty", "No phone or other real GPU has run this.");
      return h("section.found", h("h2", "Every tested phone"), cards(rules, (rule) => card(rule, row)));
    }
    return terms.map((term) => {
      const own = rules.filter((rule) => term.test(rule.phone.byName));
      return h(
        "section.found",
        h("h2", { class: terms.length > 1 ? null : "unseen" }, term.text),
        own.length ? cards(own, (rule) => card(rule, row)) : untested(term, known),
      );
    });
  }

  /** By its subject and version, or by a version that only one subject has, as in "v0.10.14". */
  function versionNamed(name, lists) {
    const alone = lists.filter(({ version }) => version && [version, `v${version}`].includes(name));
    return lists.find((one) => Answers.titleOf(one) === name) ?? (alone.length === 1 && alone[0]);
  }

  async function open() {
    const [index, devices] = await Promise.all([Answers.index(), Data.devices()]);
    const found = await Answers.chosen(index.cases);
    const asked = Route.get("v");
    const list = asked ? versionNamed(asked, found.versions) : found.versions.at(-1);
    if (asked && !list) throw new Error(`${found.case} never ran on "${asked}".`);
    const phones = index.phones.map(described);
    const rules = (list?.rules ?? [])
      .map((rule) => ({ ...rule, phone: phones[rule.phone] }))
      .sort(
        (a, b) =>
          ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict) ||
          Words.natural(a.phone.title, b.phone.title),
      );
    const earlier = (list?.untested ?? []).map(([at, version]) => ({ phone: phones[at], version }));
    const row = { case: found.case, subject: list?.subject, version: list?.version };
    const versions = found.versions.map(Answers.titleOf).filter(Boolean).reverse();

    const holder = h("div.results", { "aria-live": "polite" });
    return {
      title: "Your phone",
      update() {
        Dom.put(holder, results(Route.get("phone"), { rules, earlier, row, devices }));
      },
      content: h(
        "div.narrow",
        h("h1", "Will it work on my phone?"),
        h(
          "div.controls",
          { role: "search" },
          Dom.select(
            "Model or case",
            index.cases.map((one) => [one.case, one.case]),
            found.case,
            (of) => Route.set({ of, v: null }),
          ),
          versions.length > 0 &&
            Dom.select(
              "Version",
              versions.map((title) => [title, title]),
              Answers.titleOf(list),
              (v) => Route.set({ v }),
            ),
          Route.search("Your phone", "Galaxy S23, Pixel 8", "phone"),
        ),
        index.damaged > 0 &&
          h("p.notice", `${Words.count(index.damaged, "damaged run")} left out: failures may be missing.`),
        holder,
        list?.notes.length > 0 &&
          Dom.section(
            "The least that it has run on",
            list.notes.map((note) => h("p.least", note)),
          ),
        h(
          "p.quiet",
          "“Works” means that it passed every time on that Android release and driver. ",
          h("a", { href: Route.to({ view: "data" }) }, "An app can read the same list"),
          ".",
        ),
      ),
    };
  }

  return { open, identity: ["of", "v"] };
})();
