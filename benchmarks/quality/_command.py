"""The command line of each simulation."""

import argparse

from benchmarks.speed._timing import machine


def main(run, spec, description):
    parser = argparse.ArgumentParser(prog=f"python -m {spec.name}", description=description)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the repeats")
    scale = parser.parse_args().scale
    print(machine())
    run(scale)
