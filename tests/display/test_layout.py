import random
from itertools import combinations, pairwise

import pytest
from pytest import approx

from minigraph.display.layout import Item, lay_out

BOX = Item((80, 40))


def random_graph(seed):
    """Each group holds a run of boxes, and edges go forwards, so no group lies on a cycle."""
    rng, items, boxes = random.Random(seed), [], []

    def fill(parent, depth):
        for _ in range(rng.randint(1, 6 if depth else 20)):
            items.append(Item((rng.randint(30, 300), rng.randint(20, 90)), parent))
            if depth < 3 and rng.random() < 0.15:
                fill(len(items) - 1, depth + 1)
            else:
                boxes.append(len(items) - 1)

    fill(None, 0)
    pairs = list(combinations(boxes, 2))
    return items, rng.sample(pairs, min(len(pairs), rng.randint(0, 2 * len(boxes))))


def overlap(a, b):
    return all(a[i] < b[i] + b[i + 2] - 0.01 and b[i] < a[i] + a[i + 2] - 0.01 for i in (0, 1))


def holds(outer, inner):
    return all(
        outer[i] - 0.01 <= inner[i] and inner[i] + inner[i + 2] <= outer[i] + outer[i + 2] + 0.01
        for i in (0, 1)
    )


def middles(layout):
    return [left + width / 2 for left, _, width, _ in layout.rectangles]


@pytest.mark.parametrize("seed", range(40))
def test_nothing_overlaps_and_edges_run_down_between_the_boxes(seed):
    items, edges = random_graph(seed)
    size, rectangles, routes = lay_out(items, edges)
    for item, rectangle in zip(items, rectangles, strict=True):
        assert holds((0, 0, *size) if item.parent is None else rectangles[item.parent], rectangle)
    for a, b in combinations(range(len(items)), 2):
        assert items[a].parent != items[b].parent or not overlap(rectangles[a], rectangles[b])
    groups = {item.parent for item in items}
    boxes = [rectangle for i, rectangle in enumerate(rectangles) if i not in groups]
    for (source, target), route in zip(edges, routes, strict=True):
        (x, y, width, height), (to_x, to_y, to_width, _) = rectangles[source], rectangles[target]
        assert y + height < to_y
        if not route:
            continue
        assert route[0] == approx((x + width / 2, y + height))
        assert route[-1] == approx((to_x + to_width / 2, to_y))
        for (x, y), (to_x, to_y) in pairwise(route):
            assert to_y > y - 0.01
            span = min(x, to_x), y, abs(to_x - x), to_y - y
            assert not any(overlap(span, box) for box in boxes)


def test_a_chain_is_straight():
    layout = lay_out([Item((40 + 10 * i, 30)) for i in range(30)], list(pairwise(range(30))))
    assert middles(layout) == approx([layout.size[0] / 2] * 30)


def test_a_fork_is_centred_over_its_branches():
    top, left, right, bottom = middles(lay_out([BOX] * 4, [(0, 1), (0, 2), (1, 3), (2, 3)]))
    assert top == approx(bottom) == (left + right) / 2


def test_chains_that_need_not_cross_do_not():
    x = middles(lay_out([BOX] * 6, [(0, 5), (1, 4), (2, 3)]))
    assert x[:3] == approx(x[:2:-1])


def test_a_short_cut_stays_near_its_chain_beside_a_wide_row():
    fan = range(4, 14)
    edges = [(0, 1), (1, 2), (0, 2), (2, 3), *((3, i) for i in fan), *((i, 14) for i in fan)]
    layout = lay_out([BOX] * 16, [*edges, (15, 0), (15, 14)])
    assert max(abs(x - middles(layout)[1]) for x, _ in layout.routes[2]) < 100


def test_the_long_edges_of_a_gradient_are_cut_and_the_short_ones_kept():
    count = 2000
    edges = [*pairwise(range(count)), *((i, count - 1 - i) for i in range(count // 2 - 1))]
    layout = lay_out([BOX] * count, edges)
    assert all(r for (a, b), r in zip(edges, layout.routes, strict=True) if b - a < 10)
    assert layout.size[0] < 1500 and sum(map(len, layout.routes)) < 10 * count
