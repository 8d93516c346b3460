// Finds devices by what people type, and calls them what people call them.
"use strict";

const Phones = (() => {
  // After a number these make another phone: a Pixel 8 Pro is no Pixel 8.
  const VARIANTS = new Set(
    `pro ultra plus max mini lite fe xl fold flip edge neo gt se active prime core smart turbo play
     power stylus zoom youth ii iii iv v vi vii`.split(/\s+/),
  );
  // So do these before it: a Galaxy Tab S9 is no Galaxy S9.
  const TABLETS = new Set(["tab", "pad"]);
  // A short number keeps its letter, as in 6a and 12R. The B of SM-S911B is only a region.
  const TOKEN = /\d{1,2}\p{L}(?![\p{L}\d])|\d+|\p{L}+/gu;
  const MOST_TOKENS = 40;

  /** [{text, dotted}], where `dotted` says that a dot and more digits follow, as in a version. */
  function tokens(text) {
    const plain = String(text)
      .normalize("NFKC")
      .toLowerCase()
      .replace(/\((tm|r)\)/g, " ")
      .replace(/\/ds\b/g, " ") // Samsung's mark for two SIM cards, which an app does not see.
      .replaceAll("+", " plus ");
    return [...plain.matchAll(TOKEN)].map((found) => ({
      text: found[0],
      dotted: /^\.\d/.test(plain.slice(found.index + found[0].length)),
    }));
  }

  const isNumber = (token) => /^\d/.test(token.text);
  // Spaces do not count, so "pixel6" and "one plus" are found. Two numbers stay two.
  const packed = (own) =>
    own.map((token, at) => (at && isNumber(token) && isNumber(own[at - 1]) ? "." : "") + token.text).join("");
  const same = (one, other) =>
    one != null && other != null && packed(tokens(one)) === packed(tokens(other));

  /** Whether a field has these tokens in a row. `unfinished` lets the last word be cut short. */
  function holds(field, phrase, unfinished) {
    const wanted = packed(phrase);
    const last = phrase.at(-1);
    const numbered = phrase.some(isNumber);
    // The II of "Xperia 5 II" is a whole word, and not the start of III.
    const mayBeCut = unfinished && !isNumber(last) && !(numbered && VARIANTS.has(last.text));
    for (let from = 0; from < field.length; from++) {
      if (numbered && TABLETS.has(field[from - 1]?.text)) continue;
      for (let to = from + 1; to <= field.length; to++) {
        const found = packed(field.slice(from, to));
        if (found !== wanted && wanted.startsWith(found)) continue;
        const cutShort = mayBeCut && !isNumber(field[to - 1]) && found.startsWith(wanted);
        const goesOn = numbered && VARIANTS.has(field[to]?.text);
        if ((found === wanted || cutShort) && !goesOn) return true;
        break;
      }
    }
    return false;
  }

  /** Whether the tokens split into phrases that each lie in one field, as "S23" and "Android 14". */
  function fits(typed, fields) {
    // A number belongs to the word before it, or the 8 of "Pixel 8" would be found in any field.
    function starts(at) {
      if (at === 0 || at === typed.length) return true;
      if (isNumber(typed[at])) return typed[at].dotted && !typed[at - 1].dotted;
      // The Fold of "Galaxy Fold 6" starts a name, and that of "Pixel 9 Fold" ends one.
      return !VARIANTS.has(typed[at].text) || (at + 1 < typed.length && isNumber(typed[at + 1]));
    }
    const reached = [0];
    for (let to = 1; to <= typed.length; to++) {
      const inField = (from) =>
        fields.some((field) => holds(field, typed.slice(from, to), to === typed.length));
      if (starts(to) && reached.some(inField)) reached.push(to);
    }
    return typed.length > 0 && reached.at(-1) === typed.length;
  }

  const fieldsOf = (texts) => [...new Set(texts.filter(Boolean))].map(tokens);
  const soldAs = (facts) =>
    Object.hasOwn(Data.site.phone_names, facts.model) ? Data.site.phone_names[facts.model] : null;
  const chipOf = (facts) =>
    Data.site.chips.find((chip) => chip.socs.some((soc) => same(soc, facts.soc)));

  /** What people call a device, or null. */
  const title = (facts) => facts.label ?? facts.market_name ?? soldAs(facts) ?? facts.model ?? null;

  const names = (facts) => [
    facts.label,
    facts.market_name,
    soldAs(facts),
    facts.model,
    facts.manufacturer,
    facts.codename,
    facts.android && `Android ${facts.android}`,
  ];
  const hardware = (facts) => [facts.soc, chipOf(facts)?.socs[0], facts.gpu];

  /** What a search for a device of the rack looks through. */
  const about = (name, allFacts) => ({
    name,
    fields: fieldsOf([
      name,
      ...allFacts.flatMap((facts) => [
        ...names(facts),
        ...hardware(facts),
        facts.vendor,
        facts.family,
        facts.driver,
        facts.os,
        facts.software && "software",
        facts.compile_only && "compile-only",
      ]),
    ]),
  });

  /** A query's alternatives, each {text, test(about)}. A name in quotes must match whole. */
  function terms(query) {
    if (/^".+"$/s.test(query)) return [{ text: query, test: ({ name }) => name === query.slice(1, -1) }];
    return query
      .split(/,|\s(?:and|or)\s/i)
      .map((text) => text.trim())
      .filter(Boolean)
      .map((text) => {
        const typed = tokens(text);
        const test = ({ name, fields }) =>
          name === text || (typed.length <= MOST_TOKENS && fits(typed, fields));
        return { text, test };
      });
  }

  function matcher(query) {
    const wanted = terms(query);
    return (device) => !wanted.length || wanted.some((term) => term.test(device));
  }

  /** Says which of the typed phones the rack lacks, lest the others' ticks be taken for theirs. */
  function absent(query, devices) {
    return terms(query)
      .filter((term) => !devices.some(term.test))
      .map(({ text }) =>
        h(
          "p.notice",
          `No device here is “${text}”, so nothing below speaks for it. `,
          h("a", { href: Route.to({ view: "phone", phone: text }) }, "Look for similar phones"),
        ),
      );
  }

  return { title, names, chipOf, same, fieldsOf, about, terms, matcher, absent };
})();
