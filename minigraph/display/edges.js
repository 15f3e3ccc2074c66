// The edges, as strokes. Those of one value share much of their way, and painting that once for
// each of them would be slow and leave it jagged.

const LONGEST_DASHED = 50000; // a browser makes every dash, in view or not

const edges = scene.edges.map(([from, to, sizeOnly, route]) => {
  const source = nodes[from], reader = nodes[to], cut = !route.length;
  const points = cut ? [pointOf(source, 0.8, 1), pointOf(reader, 0.8, 0)] : route;
  const edge = { points, cut, sizeOnly };
  source.readers.push(reader);
  reader.sources.push(source);
  source.edges.push(edge);
  reader.edges.push(edge);
  return edge;
});
const allStrokes = strokesOf(edges, false);

// Unless `whole`, an edge that has no route is two loose ends.
function strokesOf(edges, whole) {
  const strokes = new Map();
  function add(shape, [x, y], [toX, toY] = [x, y]) {
    // Of the lines that run straight down from one point, the longest covers the rest.
    const key = `${shape} ${x} ${y} ${x === toX ? "" : [toX, toY]}`;
    const at = [Math.min(x, toX), y, Math.abs(toX - x), toY - y];
    if (!(strokes.get(key)?.toY >= toY)) strokes.set(key, { shape, x, y, toX, toY, at });
  }
  for (const { points, cut, sizeOnly } of edges) {
    const [fromX, fromY] = points[0], [x, y] = points.at(-1);
    if (cut && !whole) {
      add("line", [fromX, fromY], [fromX, fromY + 10]);
      add("ring", [fromX, fromY + 12.5]);
      add("ring", [x, y - 12.5]);
      add("line", [x, y - 10], [x, y - 6]);
    } else {
      const way = [...points.slice(0, -1), [x, y - 6]];
      const shape = sizeOnly && y - fromY < LONGEST_DASHED ? "dashed" : "line";
      way.slice(1).forEach((point, i) => add(shape, way[i], point));
    }
    add("head", [x, y]);
  }
  return [...strokes.values()];
}

function traceLine(pen, { x, y, toX, toY }) {
  const middle = (y + toY) / 2, reach = Math.sign(toX - x) * 60;
  pen.moveTo(x, y);
  if (toX === x) {
    pen.lineTo(toX, toY);
  } else if (Math.abs(toX - x) < 700) {
    pen.bezierCurveTo(x, middle, toX, middle, toX, toY);
  } else { // a long way round runs level, so that a wide fan is one line and not a smear
    pen.quadraticCurveTo(x, middle, x + reach, middle);
    pen.lineTo(toX - reach, middle);
    pen.quadraticCurveTo(toX, middle, toX, toY);
  }
}

function paintEdges(pen, strokes, colour, thickness) {
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: thickness });
  const near = view.scale >= LABELLED;
  for (const stroke of strokes) {
    const { shape, x, y } = stroke;
    pen.beginPath();
    if (shape === "line" || shape === "dashed") {
      pen.setLineDash(shape === "dashed" && near ? [5, 4] : []);
      traceLine(pen, stroke);
      pen.stroke();
    } else if (near && shape === "ring") {
      pen.setLineDash([]);
      pen.arc(x, y, 2.5, 0, 2 * Math.PI);
      pen.stroke();
    } else if (near) {
      for (const [dx, dy] of [[0, 0], [-3.5, -6.5], [3.5, -6.5]]) pen.lineTo(x + dx, y + dy);
      pen.fill();
    }
  }
  pen.setLineDash([]);
}
