// The search field.

let found = [], position = 0;

// What a node or a frame is called, and whatever else is written about it, in lower case.
function wordsOf(thing) {
  let names = [thing.name], rest = [thing.title];
  if (!isFrame(thing)) {
    const unframed = thing.steps.map((i) => steps[i]).filter((step) => shownAs(step) === thing);
    const values = thing.results.map((value) => value.name), [place, line] = thing.source ?? ["", ""];
    const op = thing.attributes ? thing.title.split("(")[0] : thing.role;
    names = [op, thing.title, ...thing.aliases, ...values, ...unframed.map((step) => step.name)];
    // The folder would match every node.
    rest = [...thing.lines.slice(1), ...unframed.map((step) => step.title), withoutFolder(place), line];
  }
  names = names.map((name) => name.toLowerCase());
  return { names, text: [...names, ...rest].join("\n").toLowerCase() };
}

function holdsWhole(text, query) {
  for (let at = text.indexOf(query); at >= 0; at = text.indexOf(query, at + 1)) {
    if (!/\w/.test((text[at - 1] ?? "") + (text[at + query.length] ?? ""))) return true;
  }
  return false;
}

function abbreviates(query, name) {
  let matched = 0;
  for (const letter of name) if (letter === query[matched]) matched++;
  return matched === query.length;
}

// An exact name comes first, then a part of a name, then the rest. Whole words come before parts.
function rankOf({ words: { names, text } }, query) {
  if (names.includes(query)) return 0;
  const named = names.join("\n");
  if (named.includes(query)) return holdsWhole(named, query) ? 1 : 2;
  if (abbreviates(query, names[0])) return 3; // of the ops on a line with `cumsum`, `cumulative_sum`
  return holdsWhole(text, query) ? 4 : 5;
}

// Those that hold the text as it was typed or, if none does, each of its words.
function matching(query) {
  const things = [...nodes, ...groups];
  for (const thing of things) thing.words ??= wordsOf(thing);
  const holds = (thing, part) => thing.words.text.includes(part)
    || (/[\\/]./.test(part) && thing.source?.[0].toLowerCase().includes(part));
  const whole = things.filter((thing) => holds(thing, query)), parts = query.split(/\s+/);
  return whole.length ? whole : things.filter((thing) => parts.every((part) => holds(thing, part)));
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  found = query ? matching(query) : [];
  for (const thing of found) thing.rank = rankOf(thing, query);
  found.sort((a, b) => a.rank - b.rank || a.at[1] - b.at[1] || a.at[0] - b.at[0]);
  marked.matches = new Set(found);
  byId("previous").disabled = byId("next").disabled = !found.length;
  byId("count").value = query ? "no match" : "";
  if (query && !found.length) select(null);
  showMatch(0);
  paintMap();
  repaint();
}

function showMatch(number) {
  if (!found.length) return;
  position = (number + found.length) % found.length;
  byId("count").value = `${position + 1} of ${found.length}`;
  goTo(found[position]);
}

byId("search").oninput = search;
byId("next").onclick = () => showMatch(position + 1);
byId("previous").onclick = () => showMatch(position - 1);
byId("search").onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter") showMatch(position + (event.shiftKey ? -1 : 1));
  if (event.key === "Escape") {
    event.target.value = "";
    search();
    stage.focus();
  }
};
search();
