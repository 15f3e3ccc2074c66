// Selection, search, the pointer and the keyboard.

function select(node) {
  marked.selected = node;
  fillPanel();
  repaint();
}

// Select a node, and move only if it cannot be read where it is.
function goTo(node) {
  select(node);
  const [x, y] = pointOf(node, 0.5, 0.5), [, , width, height] = visibleArea();
  const central = Math.abs(x - view.x) < 0.4 * width - node.at[2] / 2 && Math.abs(y - view.y) < 0.35 * height;
  if (view.scale < LEGIBLE) lookAt(x, y, 1);
  else if (!central) lookAt(x, y);
}

function nearest(candidates, [x, y]) {
  const distance = (node) => {
    const [across, down] = pointOf(node, 0.5, 0.5);
    return Math.hypot(across - x, down - y);
  };
  return candidates.reduce((best, node) => (distance(node) < distance(best) ? node : best), candidates[0]);
}

function fit() {
  lookAt(scene.size[0] / 2, scene.size[1] / 2 + 15 / fittingScale(), fittingScale());
}

// All of the graph if that can be read, and otherwise its start.
function firstView() {
  if (fittingScale() >= LEGIBLE || !nodes.length) return fit();
  const free = Math.max(stage.clientWidth - 130, 100); // beside the map
  const scale = clamp(free / scene.size[0], LEGIBLE, 0.9);
  const across = free / scale, down = stage.clientHeight / scale;
  const start = nodes.reduce((least, node) => Math.min(least, node.at[1]), Infinity);
  const top = nodes.filter((node) => node.at[1] <= Math.max(down - 100, start));
  const xs = top.flatMap(({ at: [x, , width] }) => [x, x + width]).sort((a, b) => a - b);
  const least = xs[0] + across / 2, most = xs.at(-1) - across / 2; // beyond these lies empty space
  const middle = least > most ? (least + most) / 2 : clamp(xs[xs.length >> 1], least, most);
  const first = top.find((node) => node.kind === "input") ?? top[0];
  const [left, , width] = first.at, x = clamp(middle, left + width - across / 2, left + across / 2);
  lookAt((scene.size[0] < across ? scene.size[0] / 2 : x) + 45 / scale, down / 2 - 30, scale);
}

// Zoom, keeping still the point that is at this offset from the middle of the stage.
function zoom(factor, [dx, dy] = [0, 0]) {
  const scale = allowedScale(view.scale * factor), shift = 1 / view.scale - 1 / scale;
  lookAt(view.x + dx * shift, view.y + dy * shift, scale);
}

function pan(dx, dy) {
  lookAt(view.x + dx / view.scale, view.y + dy / view.scale);
}

// Search

let found = [], position = 0;

function searchText(node) {
  const values = node.results.map((value) => value.name), titles = node.steps.map((i) => steps[i].title);
  // Without its folder, which would match every node.
  const file = (node.source?.[0] ?? "").replace(/^(\w:)?[^:]*[\\/](?=[^\\/:]*\.\w+:)/, "");
  const parts = [node.title, ...values, ...node.lines.slice(1), ...titles, file];
  return (node.searchText ??= parts.join("\n").toLowerCase());
}

// Exact names come first, then names that hold the text, then the rest. Each from the top down.
function search() {
  const query = byId("search").value.trim().toLowerCase();
  const rank = (node) => {
    const names = [node.title.split("(")[0], node.title, ...node.results.map((value) => value.name)];
    const lowered = names.map((name) => name.toLowerCase());
    return lowered.includes(query) ? 0 : lowered.some((name) => name.includes(query)) ? 1 : 2;
  };
  const inPath = (node) => /[\\/]/.test(query) && node.source?.[0].toLowerCase().includes(query);
  found = nodes.filter((node) => query && (searchText(node).includes(query) || inPath(node)));
  for (const node of found) node.rank = rank(node);
  found.sort((a, b) => a.rank - b.rank || a.at[1] - b.at[1] || a.at[0] - b.at[0]);
  marked.matches = new Set(found);
  byId("previous").disabled = byId("next").disabled = !found.length;
  byId("count").value = query ? "no match" : "";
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

// The pointer

const pointers = new Map();
let travelled = 0;

function offsetOf(event) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  return [event.clientX - left - width / 2, event.clientY - top - height / 2];
}

stage.onpointerdown = (event) => {
  if (event.button > 1) return;
  stage.setPointerCapture(event.pointerId);
  travelled = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, offsetOf(event));
};

stage.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [fromX, fromY] = pointers.get(event.pointerId), [x, y] = offsetOf(event);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  pointers.set(event.pointerId, [x, y]);
  travelled += Math.hypot(x - fromX, y - fromY);
  pan((fromX - x) / pointers.size, (fromY - y) / pointers.size);
  if (other) {
    const apart = (a, b) => Math.max(Math.hypot(a - other[0], b - other[1]), 1);
    zoom(apart(x, y) / apart(fromX, fromY), [(x + other[0]) / 2, (y + other[1]) / 2]);
  }
};

stage.onpointercancel = (event) => pointers.delete(event.pointerId);
stage.onpointerup = (event) => {
  if (!pointers.delete(event.pointerId) || travelled > 6) return;
  const [dx, dy] = offsetOf(event), point = [view.x + dx / view.scale, view.y + dy / view.scale];
  const hits = nodes.filter((node) => overlaps(node.at, [...point, 0, 0], 3 / view.scale));
  const node = nearest(hits, point) ?? null;
  if (node && view.scale < LABELLED) goTo(node);
  else select(node);
};

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  const unit = event.deltaMode ? 30 : 1, dx = event.deltaX * unit, dy = event.deltaY * unit;
  if (event.shiftKey) return pan(0, dx + dy); // some browsers turn the wheel sideways under Shift
  if (Math.abs(dx) > Math.abs(dy)) return pan(dx, 0);
  const rate = event.ctrlKey && Math.abs(dy) < 50 ? 0.01 : 0.002; // a pinch comes in small steps
  zoom(Math.exp(-dy * rate), offsetOf(event));
}, { passive: false });

byId("map").onpointerdown = byId("map").onpointermove = (event) => {
  if (event.buttons !== 1) return;
  byId("map").setPointerCapture(event.pointerId);
  const { left, top, width, height } = byId("map").getBoundingClientRect();
  const x = scene.size[0] * (event.clientX - left) / width, y = scene.size[1] * (event.clientY - top) / height;
  lookAt(x, y);
};

byId("zoom-in").onclick = () => zoom(1.5);
byId("zoom-out").onclick = () => zoom(1 / 1.5);
byId("fit").onclick = fit;

// The keyboard

// Up to an operand, down to a reader, or sideways. With nothing selected, the view moves.
function move(dx, dy, event) {
  const from = marked.selected;
  if (!from || event.shiftKey) return pan(100 * dx, 100 * dy);
  const [x, y] = pointOf(from, 0.5, 0.5);
  const beside = (node) => dx * (pointOf(node, 0.5, 0)[0] - x) > from.at[2] / 2;
  const next = nearest(dx ? nodes.filter(beside) : dy > 0 ? from.readers : from.sources, [x, y]);
  if (next) goTo(next);
}

const KEYS = {
  "/": () => { byId("search").focus(); byId("search").select(); },
  "+": () => zoom(1.5),
  "=": () => zoom(1.5),
  "-": () => zoom(1 / 1.5),
  f: fit,
  F: fit,
  Escape: () => select(null),
};
const STAGE_KEYS = {
  Enter: () => nodes.length && goTo(nearest(nodes, [view.x, view.y])),
  ArrowLeft: (event) => move(-1, 0, event),
  ArrowRight: (event) => move(1, 0, event),
  ArrowUp: (event) => move(0, -1, event),
  ArrowDown: (event) => move(0, 1, event),
};

document.onkeydown = (event) => {
  // The browser's own search would see only the labels that are in view.
  const key = event.ctrlKey || event.metaKey ? { f: "/" }[event.key] : event.key;
  const typing = event.target === byId("search") && key === event.key;
  const onStage = event.target === stage || event.target === document.body;
  const action = KEYS[key] ?? (onStage && STAGE_KEYS[key]);
  if (!action || typing || event.altKey) return;
  event.preventDefault();
  action(event);
};

function refresh() {
  readColours();
  paintMap();
  repaint();
}

document.title = byId("title").textContent = scene.title;
matchMedia("(prefers-color-scheme: dark)").onchange = refresh;
// A page in a hidden frame has no size at first.
let started = false;
new ResizeObserver(() => {
  if (!stage.clientWidth || !stage.clientHeight) return;
  if (!started) firstView();
  started = true;
  refresh();
}).observe(stage);
readColours();
fillLegend();
fillPanel();
search();
