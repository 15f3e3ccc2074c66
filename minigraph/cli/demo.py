"""The demo: resample a signal with a sinc filter, then rank its spectral peaks."""

import functools
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import minigraph as mg

RATE, NEW_RATE = 1600, 2048  # samples in the signal's one second, before and after
LOBES = 16  # of the filter, on each side
TONES = ((440, 1.0, 0.5), (97, 0.25, -1.2), (623, 0.05, 2.0))  # hertz, amplitude, phase


def spectral_peaks(xp: Any, signal: Any, old_times: Any, new_times: Any, hertz: Any) -> Any:
    """The order of the peaks, loudest first; and each frequency's level in decibels, and phase.

    `xp` is minigraph or NumPy: both run this same source.
    """
    gap = (new_times[:, None] - old_times) * RATE
    lanczos = xp.where(xp.abs(gap) < LOBES, xp.sinc(gap) * xp.sinc(gap / LOBES), 0.0)
    resampled = lanczos @ signal

    cycles = hertz[:, None] * new_times
    turn = (cycles - xp.trunc(cycles)) * (2 * xp.pi)
    spectrum = xp.cos(turn) @ resampled - 1j * (xp.sin(turn) @ resampled)
    level = 20 * xp.log10(xp.abs(spectrum) * (2 / NEW_RATE))

    inner = level[1:-1]
    is_peak = (inner > level[:-2]) & (inner > level[2:])
    return xp.argsort(xp.where(is_peak, -inner, xp.inf)) + 1, level, xp.angle(spectrum)


def make_feed() -> dict[str, Any]:
    old_times = np.arange(RATE) / RATE
    signal = sum(size * np.cos(2 * np.pi * f * old_times + phase) for f, size, phase in TONES)
    arrays = {
        "signal": signal,
        "old_times": old_times,
        "new_times": np.arange(NEW_RATE) / NEW_RATE,
        "hertz": np.arange(RATE // 2),
    }
    return {name: np.asarray(array, np.float32) for name, array in arrays.items()}


def build_graph() -> mg.Graph:
    with mg.Graph() as graph:
        results = spectral_peaks(
            mg,
            mg.input("signal", ("n",), mg.float32),
            mg.input("old_times", ("n",), mg.float32),
            mg.input("new_times", ("m",), mg.float32),
            mg.input("hertz", ("f",), mg.float32),
        )
        for name, result in zip(("order", "level", "phase"), results, strict=True):
            mg.output(name, result)
    return graph


def loudest(results: Any) -> Any:
    """A row of frequency, level and phase for each of the loudest peaks."""
    order, level, phase = map(np.asarray, results)
    top = order[: len(TONES)]
    return np.column_stack([top, level[top], phase[top]])


def run(picture: Path) -> bool:
    """Show the demo, and return whether all the ways of running it agree."""
    feed, graph, executor = make_feed(), build_graph(), mg.Executor()
    plan = executor.plan(graph)
    print(f"Resampling {RATE} Hz to {NEW_RATE} Hz with a sinc filter, then ranking the peaks.")
    print(f"\n{graph}\n\n{plan}\n")

    runners: dict[str, Callable[[], Any]] = {
        "NumPy": functools.partial(spectral_peaks, np, **feed),
        "minigraph, eager": functools.partial(
            spectral_peaks, mg, **{name: mg.asarray(array) for name, array in feed.items()}
        ),
        "minigraph, graph": functools.partial(executor.run, graph, feed),
    }
    peaks = {name: loudest(runner()) for name, runner in runners.items()}
    print("   hertz  decibels   phase    (the signal was made with)")
    for row, (hertz, size, phase) in zip(peaks["minigraph, graph"], TONES, strict=True):
        made = f"({hertz} Hz, {20 * np.log10(size):.2f} dB, {phase:.2f})"
        print(f"{row[0]:8.0f}{row[1]:10.2f}{row[2]:8.2f}    {made}")
    difference = max(np.abs(each - peaks["NumPy"]).max() for each in peaks.values())
    agree = bool(difference < 1e-3)
    verdict = "agree" if agree else "DISAGREE"
    print(f"\nEager, graph and NumPy {verdict}: the largest difference is {difference:.1e}.\n")

    seconds = {name: min(timeit.repeat(each, number=1, repeat=5)) for name, each in runners.items()}
    for name, taken in seconds.items():
        print(f"{name:<18}{taken * 1e3:7.1f} ms{seconds['NumPy'] / taken:7.1f}x")

    try:
        plan.draw(picture)
    except ImportError as error:
        picture = picture.with_suffix(".dot")
        plan.draw(picture)
        print(f"\nNo picture, because {error}.")
    print(f"\nWrote the plan to {picture}.")
    return agree
