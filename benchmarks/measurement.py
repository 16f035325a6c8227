"""Timing, and printing results as Markdown tables."""

import math
import time

import numpy as np


def time_call(function, budget_seconds=1.5):
    """Call `function` until the budget is spent, at least once. Return the minimum duration and the last result."""
    min_duration = math.inf
    deadline = time.perf_counter() + budget_seconds
    while True:
        start_time = time.perf_counter()
        result = function()
        min_duration = min(min_duration, time.perf_counter() - start_time)
        if time.perf_counter() > deadline:
            return min_duration, result


def measure_duration(function, budget_seconds=1.5):
    """Return the minimum duration of `function`, in seconds."""
    return time_call(function, budget_seconds)[0]


def compute_geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def format_duration(seconds):
    if seconds >= 1000:
        return f"{seconds:.0f} s"
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"


def format_ratio(numerator, denominator):
    ratio = numerator / denominator
    return f"{ratio:.1f}×" if ratio < 20 else f"{ratio:.0f}×"


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*values):
    print("| " + " | ".join(map(str, values)) + " |", flush=True)
