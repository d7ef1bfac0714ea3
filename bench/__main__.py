"""Runs the scenarios and prints their figures as a Markdown table. Progress goes to standard error."""

import argparse
import re
import sys
import time
import traceback
from contextlib import closing
from pathlib import Path

from . import report
from .figures import Figure
from .scenarios import DEFAULT_SCENARIOS, SCENARIOS
from .trial import Bench, progress


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=...",
        description=__doc__,
        epilog="scenarios:\n" + "\n".join(f"  {name:14}{module.__doc__}" for name, module in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all but soak")
    parser.add_argument("--runs", type=int, default=3, help="runs behind each median (default: 3)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies sizes and durations (default: 1)")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="only the cells that it matches")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures, with every run, to FILE")
    options = parser.parse_args()
    if unknown := [name for name in options.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario named {', '.join(unknown)}; choose from {', '.join(SCENARIOS)}")
    if options.runs < 1 or not options.scale >= 0.01:
        parser.error("--runs must be at least 1, and --scale at least 0.01")
    return options


def main() -> int:
    options = parse_options()
    results = report.Results(options.runs, options.scale)
    for name in options.scenarios or DEFAULT_SCENARIOS:
        progress(f"{name}:")
        started = time.monotonic()
        figures: list[Figure] = results.figures.setdefault(name, [])
        try:
            # Servers of its own, so that no scenario pays for vacuuming or flushing after another.
            with closing(Bench(options.runs, options.scale, options.only)) as bench:
                for figure in SCENARIOS[name].measure(bench):
                    figures.append(figure)
                if bench.failed_cells:
                    raise AssertionError(f"these cells failed: {'; '.join(bench.failed_cells)}")
        except Exception:
            traceback.print_exc()
            results.failed.append(name)
        except KeyboardInterrupt:  # What has been measured is still printed.
            results.failed.append(name)
            break
        progress(f"  took {time.monotonic() - started:.0f} s")
    print(report.markdown(results))
    if options.json:
        options.json.write_text(report.as_json(results))
    return 1 if results.failed else 0


if __name__ == "__main__":
    sys.exit(main())
