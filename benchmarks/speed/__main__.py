import argparse
import importlib
import pkgutil
from pathlib import Path

from benchmarks.speed._timing import machine


def main():
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    topics = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed", description="Measure speed and memory against targets."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(topics)}")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="multiplies the large row counts, for a trial run"
    )
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in topics]:
        parser.error(f"no topic {unknown[0]!r}; choose from {', '.join(topics)}")

    # Import first, so that every BLAS in use is loaded and can be reported.
    chosen = [importlib.import_module(f"{__package__}.{name}") for name in args.names or topics]
    print(machine())
    if args.scale != 1:
        print(f"\nRows are scaled by {args.scale:g}; the targets are for the full sizes.")
    for topic in chosen:
        topic.run(args.scale)


if __name__ == "__main__":
    main()
