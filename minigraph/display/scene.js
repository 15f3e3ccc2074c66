// The picture. Shapes are painted on a canvas, and only the labels in view are in the document,
// so a frame costs little however large the graph is.

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const scene = JSON.parse(byId("scene").textContent);
const { nodes, groups, steps } = scene;
const stage = byId("stage");

const LEGIBLE = 0.8, LABELLED = 0.35, CLOSEST = 4; // scales
const view = { x: 0, y: 0, scale: 1 }; // x and y are the point in the middle of the stage
const marked = { selected: null, matches: new Set() }; // nodes, or the frames in `groups`

for (const node of nodes) Object.assign(node, { sources: [], readers: [], edges: [] });
for (const group of groups) Object.assign(group, { members: [], sources: [], readers: [], edges: [] });
for (const node of nodes) groups[node.group]?.members.push(node);
for (const group of groups) if (group.kind === "step") steps[group.step].frame = group;
const slowest = steps.reduce((most, step) => Math.max(most, step.heat ?? 0), 0);
const timed = steps.some((step) => step.heat !== null);

const isFrame = (thing) => "members" in thing;
const shownAs = (step) => step.frame ?? nodes[step.nodes.at(-1)];

function pointOf({ at: [x, y, width, height] }, across, down) {
  return [x + across * width, y + down * height];
}

// Text only ever enters the page through this, as text nodes.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

let colours;
function readColours() {
  const style = getComputedStyle(document.documentElement), known = {};
  colours = (name) => (known[name] ??= style.getPropertyValue(`--${name}`).trim());
  const channels = (name) => colours(name).match(/\w\w/g).map((hex) => parseInt(hex, 16));
  const cold = channels("cold"), hot = channels("hot");
  for (const node of nodes) {
    const seconds = steps[node.steps[0]]?.heat ?? null;
    const mixed = cold.map((low, i) => Math.round(low + (hot[i] - low) * (seconds / slowest || 0)));
    node.fill = seconds !== null ? `rgb(${mixed})` : colours(!timed ? node.kind : node.steps.length ? "never" : "view");
  }
}

function visibleArea() {
  const width = stage.clientWidth / view.scale, height = stage.clientHeight / view.scale;
  return [view.x - width / 2, view.y - height / 2, width, height];
}

function overlaps([x, y, width, height], [left, top, across, down], margin = 0) {
  return x - margin <= left + across && left <= x + width + margin
    && y - margin <= top + down && top <= y + height + margin;
}

function cleared(canvas) {
  const ratio = devicePixelRatio, pen = canvas.getContext("2d");
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  pen.scale(ratio, ratio);
  return pen;
}

function paintBox(pen, [x, y, width, height], radius, fill, outline, thickness = 1) {
  pen.beginPath();
  pen.roundRect(x, y, width, height, radius);
  Object.assign(pen, { fillStyle: fill, strokeStyle: outline, lineWidth: thickness });
  pen.fill();
  pen.stroke();
}

function paint() {
  const area = visibleArea(), pen = cleared(byId("canvas")), pixel = 1 / view.scale;
  const inView = (things) => things.filter((thing) => overlaps(thing.at, area, 20));
  const { selected, matches } = marked, thin = Math.max(1, 0.6 * pixel);
  pen.scale(view.scale, view.scale);
  pen.translate(-area[0], -area[1]);

  const shownGroups = inView(groups), shownNodes = inView(nodes);
  for (const group of shownGroups) {
    const { at, kind } = group, mark = group === selected ? "accent" : matches.has(group) ? "match" : null;
    const thickness = group === selected ? 3.5 * Math.max(1, pixel) : mark ? 2 * thin : thin;
    pen.setLineDash(kind === "region" && Math.max(at[2], at[3]) < LONGEST_DASHED ? [6, 4] : []);
    paintBox(pen, at, 10, colours(kind), colours(mark ?? `${kind}-outline`), thickness);
  }
  pen.setLineDash([]);
  paintEdges(pen, inView(allStrokes), colours("edge"), thin);
  const neighbours = new Set(selected ? [...selected.sources, ...selected.readers] : []);
  for (const node of shownNodes) {
    const mark = node === selected ? "accent"
      : matches.has(node) ? "match" : neighbours.has(node) ? "accent" : null;
    const thickness = node === selected ? 3.5 * Math.max(1, pixel) : mark ? 2 * thin : thin;
    const radius = node.attributes ? 6 : node.kind === "constant" ? 1 : 16;
    const far = timed && view.scale < 0.1; // where the outline would hide the heat
    const outline = mark ? colours(mark) : far ? node.fill : colours("outline");
    paintBox(pen, node.at, radius, node.fill, outline, thickness);
  }
  if (selected) { // over the boxes, or a cut edge would seem to join those that it passes
    const lit = (selected.strokes ??= strokesOf(selected.edges, true));
    // Thousands of thick lines are slow.
    paintEdges(pen, inView(lit), colours("accent"), lit.length < 600 ? 2 * thin : thin);
  }
  placeLabels(view.scale >= LABELLED ? [...shownGroups, ...shownNodes] : [], area);
  placeWindow(area);
}

function makeLabel({ at, lines, title, kind }) {
  if (!lines) return element("div", `group ${kind}`, title);
  const label = element("div", "node", ...lines.map((line) => element("div", "", line)));
  Object.assign(label.style, { width: `${at[2]}px`, height: `${at[3]}px` });
  return label;
}

function placeLabels(things, [left, top]) {
  const labels = things.map((thing) => {
    let [x, y] = thing.at;
    thing.label ??= makeLabel(thing);
    // The title of a wide frame slides along its top, to stay in view.
    const slack = Math.max(thing.at[2] - thing.titleWidth, 0);
    if (isFrame(thing)) [x, y] = [clamp(left, x, x + slack) + 8, y + 4];
    thing.label.style.transform = `scale(${view.scale}) translate(${x - left}px, ${y - top}px)`;
    return thing.label;
  });
  const wanted = new Set(labels), layer = byId("labels");
  for (const label of [...layer.children]) if (!wanted.has(label)) label.remove();
  layer.append(...labels.filter((label) => !label.isConnected));
}

// The map is stretched to fill its frame, or a long graph would be a hairline there too.
function paintMap() {
  const canvas = byId("overview"), pen = cleared(canvas);
  const across = canvas.clientWidth / scene.size[0], down = canvas.clientHeight / scene.size[1];
  const dot = ({ at: [x, y, width, height] }, colour, least) => {
    pen.fillStyle = colour;
    pen.fillRect(x * across, y * down, Math.max(width * across, least), Math.max(height * down, least));
  };
  for (const node of nodes) dot(node, colours("step-outline"), 1.5);
  for (const step of steps) if (step.heat > slowest / 2) dot(nodes[step.nodes.at(-1)], colours("hot"), 3);
  for (const match of marked.matches) { // a frame by its corner, or it would hide what is in it
    dot(isFrame(match) ? { at: [...match.at.slice(0, 2), 0, 0] } : match, colours("match"), 2);
  }
}

function placeWindow([left, top, width, height]) {
  const share = (part, whole) => clamp(part / whole, 0, 1) * 100;
  const [across, down] = scene.size;
  Object.assign(byId("window").style, {
    left: `min(${share(left, across)}%, 100% - 5px)`, right: `${100 - share(left + width, across)}%`,
    top: `min(${share(top, down)}%, 100% - 5px)`, bottom: `${100 - share(top + height, down)}%`,
  });
  const whole = left <= 0 && top <= 0 && left + width >= across && top + height >= down;
  const needless = nodes.length < 60 || (whole && across * view.scale > 100);
  byId("map").style.visibility = needless ? "hidden" : "visible";
}

let frameAsked = false;
function repaint() {
  if (frameAsked) return;
  frameAsked = true;
  requestAnimationFrame(() => {
    frameAsked = false;
    paint();
  });
}

function fittingScale() {
  const [width, height] = scene.size;
  const room = (extent, margin) => Math.max(extent - margin, extent / 2, 1);
  return Math.min(room(stage.clientWidth, 40) / width, room(stage.clientHeight, 90) / height, 1.25);
}

function allowedScale(scale) {
  return clamp(scale, Math.min(fittingScale(), LABELLED), CLOSEST);
}

// The graph cannot be pushed out of sight.
function lookAt(x, y, scale = view.scale) {
  const within = (value, size, room) => clamp(value, -room, size + room);
  view.scale = allowedScale(scale);
  view.x = within(x, scene.size[0], 0.4 * stage.clientWidth / view.scale);
  view.y = within(y, scene.size[1], 0.4 * stage.clientHeight / view.scale);
  repaint();
}
