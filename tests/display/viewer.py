"""The viewer's page, used as a person uses it: by what is on the screen."""

from typing import NamedTuple

_SETTLED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_LABELS = """(selector) => [...document.querySelectorAll(selector)].map((label) => {
  const { x, y, width, height } = label.getBoundingClientRect();
  return [label.firstChild.textContent, x, y, width, height];
})"""
_PIXELS = """(points) => {
  const canvas = document.getElementById("canvas"), { left, top } = canvas.getBoundingClientRect();
  const copy = new OffscreenCanvas(canvas.width, canvas.height)
    .getContext("2d", { willReadFrequently: true });
  copy.drawImage(canvas, 0, 0);
  return points.map(([x, y]) => [...copy.getImageData(x - left, y - top, 1, 1).data]);
}"""


class Label(NamedTuple):
    title: str
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self):
        return self.x + self.width / 2, self.y + self.height / 2


class Viewer:
    def __init__(self, tab):
        self.tab = tab

    def labels(self, selector=".node"):
        """Those in view."""
        self.tab.evaluate(_SETTLED)
        return [Label(*label) for label in self.tab.evaluate(_LABELS, selector)]

    def label(self, title):
        [label] = [label for label in self.labels() if label.title == title]
        return label

    def click(self, title):
        self.tab.mouse.click(*self.label(title).centre)

    def frame(self, start):
        """The title of the one frame that starts so."""
        [label] = [label for label in self.labels(".group") if label.title.startswith(start)]
        return label

    def drag(self, start, end):
        self.tab.mouse.move(*start)
        self.tab.mouse.down()
        self.tab.mouse.move(*end, steps=2)
        self.tab.mouse.up()

    def search(self, text):
        self.tab.fill("#search", text)
        return self.tab.inner_text("#count")

    def heading(self):
        return self.tab.text_content("#panel h2")

    def section(self, heading):
        return self.tab.locator(f"section:has(h3:text-is('{heading}')) p").all_text_contents()

    def pixels(self, *points):
        """Red, green, blue and alpha. Where nothing is painted, all are 0."""
        self.tab.evaluate(_SETTLED)
        return list(map(tuple, self.tab.evaluate(_PIXELS, list(map(list, points)))))

    def fill(self, title):
        label = self.label(title)
        return self.pixels(label.centre)[0][:3]

    def behind(self, title):
        """The colour just to the left of a box."""
        label = self.label(title)
        return self.pixels((label.x - 4, label.centre[1]))[0]
