"""Many kills: `python -m tests.ledger.long_run KILLS [POSTGRES_URL]`, on new ledgers."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from dprelease.registry import FAMILIES
from tests.ledger import kills, workers
from tests.ledger.databases import new_databases


def main(many, server=None):
    """`many` kills of each kind of job, and a tenth as many of each family."""
    families = sorted(FAMILIES.keys() - {"series-stream"})
    requests = {f"{FAMILIES[name].package}.request" for name in families}
    workers.PROCESSES.set_forkserver_preload([*workers.PRELOADED, "tests.ledger.kills", *requests])
    jobs = {"unnamed": (kills.Unnamed(), many), "plan": (kills.Plan(), many)}
    jobs |= {name: (kills.Family(kills.case_of(name)), max(many // 10, 3)) for name in families}
    with tempfile.TemporaryDirectory() as scratch, new_databases(server) as new_database:
        folder = partial(tempfile.mkdtemp, dir=scratch)
        new = new_database if server else lambda: str(Path(folder()) / "ledger.db")
        print(f"named: {many} kills, {workers.kill_at_random(new(), folder(), many)} unfinished")
        for name, (job, times) in jobs.items():
            left = kills.kill_releases(job, new(), folder(), times)
            print(f"{name}: {times} kills, {left} unfinished", flush=True)
        kills.kill_moves(new, many)
        print(f"moves: {many} kills. Each retry was free, and each ledger verified.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(int(sys.argv[1]), *sys.argv[2:])
