"""Audit every case at length, and print the epsilon charged beside the lower bound found."""

import argparse
import sys

from dprelease.metering import TRUSTED
from tests.privacy.audit import EPSILON, audit
from tests.privacy.case import all_cases
from tests.privacy.replay import largest, replay_case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only cases whose name contains one of these")
    parser.add_argument("--runs", type=int, default=20_000, help="on each neighbour, at most")
    parser.add_argument("--seconds", type=float, default=30, help="of runs for each case, at most")
    parser.add_argument("--replays", type=int, default=100, help="pairs of tables for each case")
    options = parser.parse_args()
    print("| Case | Runs | Epsilon charged | Lower bound found | With halved noise |")
    print("|---|---:|---:|---:|---|")
    leaks, reached = [], {}
    for case in all_cases():
        if any(name in case.name for name in options.names or [""]):
            reached = largest(reached, replay_case(case, options.replays))
            finding, runs = audit(case, runs=options.runs, seconds=options.seconds, candidates=10)
            planted = audit(case, runs=runs, candidates=10, halved=True)[0].epsilon
            power = f"{planted:.2f}: {'caught' if planted > EPSILON else 'too weak'}"
            row = f"| {case.name} | {runs:,} | {EPSILON} | {finding.epsilon:.2f} | {power} |"
            print(row, flush=True)
            if finding.epsilon > EPSILON:
                leaks.append(f"{case.name} leaks: {finding.event}")
    print("\n| Trusted function | Share of its declared bound reached |\n|---|---:|")
    for name in sorted(reached.keys() & {entry.name for entry in TRUSTED.values()}):
        print(f"| {name} | {reached[name]:.2f} |")
    sys.exit("\n".join(leaks) or 0)


if __name__ == "__main__":
    main()
