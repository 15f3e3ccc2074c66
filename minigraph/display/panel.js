// The side panel and the legend.

const FIRST_ROWS = 12;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const code = (text) => element("code", "", text);
const muted = (text) => element("span", "muted", text);

function button(text, action) {
  return Object.assign(element("button", "link", text), { onclick: action });
}

function link(node, text) {
  return button(text, () => {
    goTo(node);
    stage.focus();
  });
}

// A heading and a row for each item. A long list shows more of itself on request.
function section(heading, items, row) {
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
  })(0, FIRST_ROWS);
  return made;
}

function valueRow({ role, node, name, spec }) {
  const named = nodes[node] ? link(nodes[node], name) : code(name);
  return [role ? muted(`${role} `) : "", named, " ", code(spec)];
}

function neighbourRow(node) {
  return [link(node, node.title), node.attributes ? muted(` ${node.results[0].name}`) : ""];
}

function details(node) {
  const operands = new Set(node.operands.map((operand) => nodes[operand.node]));
  const [place, line] = node.source ?? [];
  return [
    element("h2", "", node.title),
    element("p", "muted", [node.kind, ...node.within].join(" · ")),
    section("Source", place && [place], () => [code(place), line && element("code", "quote", line)]),
    section("Attributes", node.attributes, (text) => [code(text)]),
    section("Operands", node.operands, valueRow),
    section("Results", node.results, valueRow),
    section("Values", node.data && [node.data], (text) => [code(text)]),
    section("Comes from", node.sources.filter((source) => !operands.has(source)), neighbourRow),
    section("Read by", node.readers, neighbourRow),
    section("Runs in", node.steps, (i) => [code(steps[i].title), element("br", ""), muted(steps[i].about)]),
  ];
}

function summary() {
  const ofKind = (kind) => nodes.filter((node) => node.kind === kind && !node.within.length);
  const endRow = (node) => [link(node, node.title), " ", code((node.results[0] ?? node.operands[0]).spec)];
  const measured = steps.filter((step) => step.seconds !== null).sort((a, b) => b.seconds - a.seconds);
  const sizes = [counted(nodes.filter((node) => node.attributes).length, "node")];
  if (steps.length) sizes.push(counted(steps.length, "step"));
  const stepRow = ({ node, title, size }) => [
    link(nodes[node], title), " ", muted(size > 1 ? counted(size, "op") : nodes[node].title),
  ];
  const keys = [
    [["/"], "search"], [["Enter"], "select, or next match"], [["←", "↑", "↓", "→"], "move"],
    [["+", "−", "F"], "zoom, fit"], [["Shift"], "with the wheel, scroll down"],
    [["Esc"], "back to this summary"],
  ];
  return [
    element("h2", "", sizes.join(", ")),
    element("p", "muted", "Drag to pan, scroll to zoom, and click a node."),
    edges.some((edge) => edge.cut)
      ? element("p", "muted", "A long edge that ends in a ring is drawn when its node is selected.") : "",
    section("Slowest steps", measured, stepRow),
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
    ? [element("span", "", "time of step: 0", element("i", "heat"), longest), entry("constant", "not timed")]
    : kinds.filter((kind) => nodes.some((node) => node.kind === kind)).map((kind) => entry(kind, kind));
  if (!timed && groups.some((group) => group.kind === "step")) entries.push(entry("step", "native kernel"));
  if (edges.some((edge) => edge.sizeOnly)) entries.push(element("span", "", "╌ only a size"));
  byId("legend").replaceChildren(...entries);
  byId("legend").hidden = !entries.length;
}
