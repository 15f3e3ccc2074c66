// The side panel and the legend.

const FIRST_ROWS = 12, SLOWEST_ROWS = 5;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const code = (text) => element("code", "", text);
const muted = (text) => element("span", "muted", text);
const lineBreak = () => element("br", "");
const withoutFolder = (place) => place.replace(/^(\w:)?[^:]*[\\/](?=[^\\/:]*\.\w+:)/, "");

function button(text, action) {
  return Object.assign(element("button", "link", text), { onclick: action });
}

function link(thing, text) {
  return button(text, () => {
    goTo(thing);
    stage.focus();
  });
}

// A heading and a row for each item. A long list shows more of itself on request.
function section(heading, items, row, first = FIRST_ROWS) {
  if (!items?.length) return "";
  const made = element("section", "", element("h3", "", heading));
  (function extend(start, stop) {
    for (const item of items.slice(start, stop)) made.append(element("p", "", ...row(item)));
    if (stop >= items.length) return;
    const more = button(`${(items.length - stop).toLocaleString("en")} more…`, () => {
      extend(stop, stop + 500);
      more.nextElementSibling.querySelector("button")?.focus();
      more.remove();
    });
    made.append(more);
  })(0, first);
  return made;
}

function valueRow({ role, node, name, spec }) {
  const named = nodes[node] ? link(nodes[node], name) : code(name);
  return [role ? muted(`${role} `) : "", named, " ", code(spec)];
}

function neighbourRow(node) {
  const value = node.attributes ? node.results[0] : node.role && node.operands[0];
  return [link(node, node.title), value ? muted(` ${value.name}`) : ""];
}

const sourceRow = ([place, line]) => [code(place), line && element("code", "quote", line)];
const stepRow = (step) => [link(shownAs(step), step.title), lineBreak(), muted(step.about)];
const figureRow = ([label, figure]) => [muted(`${label} `), code(figure)];
const stepsOf = (node) => node.steps.map((i) => steps[i]);

function nodeDetails(node) {
  const operands = new Set(node.operands.map((operand) => nodes[operand.node]));
  const ownSteps = stepsOf(node);
  return [
    element("h2", "", node.title),
    element("p", "muted", [node.kind, ...node.within].join(" · ")),
    section("Source", node.source && [node.source], sourceRow),
    section("Attributes", node.attributes, (text) => [code(text)]),
    section("Operands", node.operands, valueRow),
    section("Results", node.results, valueRow),
    section("Values", node.data && [node.data], (text) => [code(text)]),
    section("Comes from", node.sources.filter((source) => !operands.has(source)), neighbourRow),
    section("Read by", node.readers, neighbourRow),
    section("Runs in", ownSteps, stepRow),
    section("Its step", ownSteps.length === 1 ? ownSteps[0].figures : [], figureRow),
  ];
}

function stepDetails(step) {
  const stageSection = ({ nodes: members, reason }, i) => {
    const made = section(`Stage ${i + 1}`, members.map((number) => nodes[number]), neighbourRow);
    made.firstChild.after(element("p", "muted", `It ends because ${reason}.`));
    return made;
  };
  return [
    element("h2", "", step.name),
    element("p", "muted", step.about),
    section("Measured", step.figures, figureRow),
    section("Source", step.sources, ([place, line]) => sourceRow([withoutFolder(place), line])),
    ...step.stages.map(stageSection),
    section("Node", step.stages.length ? [] : step.nodes.map((number) => nodes[number]), neighbourRow),
  ];
}

function regionDetails(region) {
  const owner = nodes[region.owner];
  const ends = (kind) => region.members.filter((node) => node.kind === kind);
  const endRow = (node) => [...neighbourRow(node), " ", code((node.results[0] ?? node.operands[0]).spec)];
  return [
    element("h2", "", region.name),
    element("p", "muted", region.title.slice(region.name.length + 2)),
    section("Source", [owner.source], sourceRow),
    section("Region of", [owner], neighbourRow),
    section("Takes", ends("input"), endRow),
    section("Gives", ends("output"), endRow),
    section("Runs in", stepsOf(owner), stepRow),
  ];
}

function details(thing) {
  if (!isFrame(thing)) return nodeDetails(thing);
  return thing.kind === "step" ? stepDetails(steps[thing.step]) : regionDetails(thing);
}

function slowStepRow(step) {
  const figures = step.figures.map(([label, figure]) => `${label} ${figure}`).join(", ");
  const quote = ([place, line]) => element("code", "quote", muted(withoutFolder(place)), line && `\n${line}`);
  const what = step.nodes.length > 1 ? counted(step.nodes.length, "op") : nodes[step.nodes[0]].title;
  return [link(shownAs(step), step.name), " ", code(what), lineBreak(), muted(figures), ...step.sources.map(quote)];
}

function summary() {
  const ofKind = (kind) => nodes.filter((node) => node.kind === kind && !node.within.length);
  const endRow = (node) => [link(node, node.title), " ", code((node.results[0] ?? node.operands[0]).spec)];
  const measured = steps.filter((step) => step.ownSeconds).sort((a, b) => b.ownSeconds - a.ownSeconds);
  const sizes = [counted(nodes.filter((node) => node.attributes).length, "node")];
  if (steps.length) sizes.push(counted(steps.length, "step"));
  const keys = [
    [["/"], "search"], [["Enter"], "select, or next match"], [["←", "↑", "↓", "→"], "move"],
    [["+", "−", "F"], "zoom, fit"], [["Shift"], "with the wheel, scroll down"],
    [["Esc"], "back to this summary"],
  ];
  return [
    element("h2", "", sizes.join(", ")),
    element("p", "muted", "Drag to pan, scroll to zoom, and click a node or a frame."),
    edges.some((edge) => edge.cut)
      ? element("p", "muted", "A long edge that ends in a ring is drawn when its node is selected.") : "",
    section("Slowest steps", measured, slowStepRow, SLOWEST_ROWS),
    section("Inputs", ofKind("input"), endRow),
    section("Outputs", ofKind("output"), endRow),
    section("Keys", keys, ([names, action]) => [...names.flatMap((name) => [element("kbd", "", name), " "]), muted(action)]),
  ];
}

function fillPanel() {
  byId("panel").replaceChildren(...(marked.selected ? details(marked.selected) : summary()));
  byId("panel").scrollTop = 0;
}

function fillLegend() {
  const entry = (colour, text) => {
    const swatch = element("i", "");
    swatch.style.background = `var(--${colour})`;
    return element("span", "", swatch, text);
  };
  const longest = slowest < 1 ? `${(slowest * 1e3).toFixed(3)} ms` : `${slowest.toFixed(3)} s`;
  const kinds = ["input", "constant", "elementwise", "view", "reduction", "opaque", "output"];
  const entries = timed
    ? [element("span", "", "time of step: 0", element("i", "heat"), longest)]
    : kinds.filter((kind) => nodes.some((node) => node.kind === kind)).map((kind) => entry(kind, kind));
  if (timed && steps.some((step) => step.heat === null)) entries.push(entry("never", "never ran"));
  if (!timed && groups.some((group) => group.kind === "step")) entries.push(entry("step", "native kernel"));
  if (edges.some((edge) => edge.sizeOnly)) entries.push(element("span", "", "╌ only a size"));
  byId("legend").replaceChildren(...entries);
  byId("legend").hidden = !entries.length;
}
