// Selection, the pointer and the keyboard.

function select(thing) {
  marked.selected = thing;
  fillPanel();
  repaint();
}

// Select a node or a frame, and move only if it cannot be read where it is.
function goTo(thing) {
  select(thing);
  const scale = view.scale < LEGIBLE ? 1 : view.scale;
  const width = stage.clientWidth / scale, height = stage.clientHeight / scale;
  // Of a frame that is too large to show whole, the corner that has its title.
  const [left, top] = thing.at, most = isFrame(thing) ? 0.8 : Infinity;
  const across = Math.min(thing.at[2], most * width), down = Math.min(thing.at[3], most * height);
  const x = left + across / 2, y = top + down / 2;
  const central = Math.abs(x - view.x) < 0.4 * width - across / 2 && Math.abs(y - view.y) < 0.4 * height - down / 2;
  if (scale !== view.scale || !central) lookAt(x, y, scale);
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

// All of the graph if that can be read, and otherwise its first input, at full size.
function firstView() {
  if (fittingScale() >= LEGIBLE || !nodes.length) return fit();
  const across = Math.max(stage.clientWidth - 130, 100), down = stage.clientHeight; // beside the map
  const [x, y] = pointOf(nodes[0], 0.5, 0), [width] = scene.size;
  const middle = width < across ? width / 2 : clamp(x, across / 2, width - across / 2);
  lookAt(middle + 45, Math.max(y + down / 4, down / 2 - 30), 1);
}

// Zoom, keeping still the point that is at this offset from the middle of the stage.
function zoom(factor, [dx, dy] = [0, 0]) {
  const scale = allowedScale(view.scale * factor), shift = 1 / view.scale - 1 / scale;
  lookAt(view.x + dx * shift, view.y + dy * shift, scale);
}

function pan(dx, dy) {
  lookAt(view.x + dx / view.scale, view.y + dy / view.scale);
}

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
  const node = nearest(hits, point);
  if (node && view.scale < LABELLED) goTo(node);
  // A frame comes after those around it.
  else select(node ?? groups.findLast((group) => overlaps(group.at, [...point, 0, 0])) ?? null);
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

// Up to an operand, down to a reader, sideways, or into a frame. With nothing selected, the view moves.
function move(dx, dy, event) {
  const from = marked.selected;
  if (!from || event.shiftKey) return pan(100 * dx, 100 * dy);
  if (isFrame(from)) return goTo(nearest(nodes.filter((node) => overlaps(node.at, from.at)), from.at));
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
const STAGE_KEYS = { Enter: () => nodes.length && goTo(nearest(nodes, [view.x, view.y])) };
const ARROW_KEYS = {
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
  const inPanel = byId("panel").contains(event.target); // which the arrows scroll
  const action = KEYS[key] || (onStage && STAGE_KEYS[key]) || (!inPanel && ARROW_KEYS[key]);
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
