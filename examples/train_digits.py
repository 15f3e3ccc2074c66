"""Train a small convolutional network on scikit-learn's handwritten digits.

It needs scikit-learn, matplotlib and tqdm, and writes digits_loss.png.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import minigraph as mg
from minigraph import nn, optim

EPOCHS, BATCH_SIZE, LEARNING_RATE = 15, 32, 0.01


def load_data():
    """Training images, held-out images, and the labels of each."""
    digits = load_digits()
    images = (digits.images[:, np.newaxis] / 16).astype(np.float32)
    return train_test_split(images, digits.target, stratify=digits.target, random_state=0)


def make_model(nn=nn):
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )


def batches(images, labels, rng):
    order = rng.permutation(len(images))
    for start in range(0, len(order) - BATCH_SIZE + 1, BATCH_SIZE):
        chosen = order[start : start + BATCH_SIZE]
        yield images[chosen], labels[chosen]


def make_step(model, optimizer, nn=nn):
    def step(images, labels):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss

    return step


def plot(losses, accuracy, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(np.arange(losses.size) / losses.shape[1], losses.ravel(), alpha=0.35, label="batch")
    axes.plot(np.arange(len(losses)) + 0.5, losses.mean(axis=1), "o-", label="mean of the epoch")
    title = f"Digits: {accuracy:.1%} right on held-out images"
    axes.set(title=title, xlabel="epoch", ylabel="training loss (cross-entropy)", yscale="log")
    axes.legend()
    figure.savefig(path, dpi=120)


def main():
    from tqdm import trange

    images, held_out, labels, held_out_labels = load_data()
    mg.random.seed(0)
    rng, model = np.random.default_rng(0), make_model()
    optimizer = optim.Adam(model.parameters(), lr=LEARNING_RATE)
    step = mg.jit(make_step(model, optimizer))  # forward, backward and update, as one graph

    losses = []
    for _ in (progress := trange(EPOCHS, unit="epoch")):
        losses.append([step(*batch) for batch in batches(images, labels, rng)])
        optimizer.param_groups[0]["lr"] *= 0.85
        progress.set_postfix(loss=f"{np.mean(losses[-1]):.4f}")

    accuracy = np.mean(mg.jit(model.eval())(held_out).argmax(axis=1) == held_out_labels)
    plot(np.array(losses), accuracy, "digits_loss.png")
    print(f"{accuracy:.1%} of {len(held_out)} held-out digits are right. See digits_loss.png.")
    assert accuracy >= 0.96


if __name__ == "__main__":
    main()
