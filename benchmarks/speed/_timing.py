"""Data, clocks and tables for every topic."""

import os
import platform
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info


def regression(n, d, seed=0):
    """X and y with unit noise. The columns have non-zero means, so centring cannot be skipped."""
    truth, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    X = rng.standard_normal((n, d))
    X += truth.uniform(1, 10, d)
    return X, 3 + X @ truth.normal(0, d**-0.5, d) + rng.standard_normal(n)


def seconds(call, budget=3.0, most=200):
    """The best time of as many calls as fit in `budget` seconds.

    Only a call that overruns the budget alone is timed just once, where warming up matters little.
    """
    time.sleep(0.3)  # the last contender's BLAS threads keep spinning for a while
    times = []
    while sum(times) < budget and len(times) < most:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(*calls, rounds=10, most=200):
    """The best time of each call. They take turns, so that a busy spell slows them all alike."""
    times = [[seconds(call, budget=0.5, most=most) for call in calls] for _ in range(rounds)]
    return np.min(times, axis=0).tolist()


def peak_bytes(call):
    """The most memory that Python and NumPy hold during the call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def shape(n, d):
    return f"{n:,} × {d:,}"


def duration(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def megabytes(value):
    return f"{value / 1e6:,.1f} MB"


def verdict(value, target, unit="×"):
    return f"≤ {target:g}{unit}: {'met' if value <= target else '**missed**'}"


def print_table(title, header, rows):
    """Print each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = models[0] if models else platform.processor() or platform.machine()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    blas = {
        f"{pool['internal_api']} {pool['version']} "
        f"({pool.get('architecture', 'unknown')} kernel, {pool['num_threads']} threads)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    packages = ("bayeslin", "numpy", "scipy", "scikit-learn", "statsmodels")
    return (
        f"- Hardware: {cpu}, {cores} cores, {platform.system()}\n"
        f"- BLAS: {'; '.join(sorted(blas)) or 'unknown'}\n"
        f"- Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in packages)
    )
