"""k-means clustering: plain NumPy, with masks and a loop over the clusters, under jit."""

import numpy as np

import minigraph as mg


def nearest(points, centres):
    distances = np.linalg.norm(points[:, np.newaxis] - centres, axis=2)
    return distances.argmin(axis=1)


def kmeans(points, k, rounds=5):
    centres = points[:k].copy()
    for _ in range(rounds):
        labels = nearest(points, centres)
        for cluster in range(k):
            centres[cluster] = points[labels == cluster].mean(axis=0)
    inertia = np.sum((points - centres[labels]) ** 2)
    return centres, np.bincount(labels, minlength=k), inertia


def make_arguments(rng):
    homes = np.array([[0, 0], [5, 5], [0, 8]])
    return np.tile(homes, (200, 1)) + rng.standard_normal((600, 2)), 3


if __name__ == "__main__":
    arguments = make_arguments(np.random.default_rng(0))
    centres, sizes, inertia = mg.jit(kmeans)(*arguments)
    np.testing.assert_allclose(centres, kmeans(*arguments)[0])
    print(f"Clusters of {sizes} points, with inertia {inertia:.1f}, around\n{centres.round(2)}")
