"""Samples of exact integer noise per CPU second, beside OpenDP. Both use cryptographic bits."""

import argparse
import time
from importlib.metadata import version

import numpy as np
import opendp.prelude as opendp

from dprelease.mechanisms import Gaussian, Laplace

VALUES = 20_000  # in one call, for both


def per_second(add_noise, values):
    """The best of three timings."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        add_noise(values)
        seconds.append(time.process_time() - start)
    return len(values) / min(seconds)


def contenders(scale):
    vectors = opendp.vector_domain(opendp.atom_domain(T="i64"))
    yield (
        "Laplace",
        Laplace(epsilon=1, sensitivity=scale),
        opendp.m.make_laplace(vectors, opendp.l1_distance(T="i64"), float(scale)),
    )
    yield (
        "Gaussian",
        Gaussian(rho=0.5, sensitivity_squared=scale**2),
        opendp.m.make_gaussian(vectors, opendp.l2_distance(T="i64"), float(scale)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: this benchmark needs no data")
    parser.parse_args()
    opendp.enable_features("contrib")
    print(f"| Noise | Scale | dprelease | OpenDP {version('opendp')} | Ratio |")
    print("|---|---:|---:|---:|---:|")
    for scale in (1, 100):
        for name, mechanism, peer in contenders(scale):
            ours = per_second(mechanism, np.zeros(VALUES, dtype=np.int64))
            theirs = per_second(peer, [0] * VALUES)
            print(f"| {name} | {scale} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.0f} |")


if __name__ == "__main__":
    main()
