"""What other processes do to a ledger."""

import itertools
import multiprocessing
import os
import random
import resource
import signal
import time
from fractions import Fraction
from pathlib import Path

import dprelease as dp
from tests.samples import charges, people, register, stepwise

PROCESSES = multiprocessing.get_context("forkserver")
PRELOADED = [
    "tests.ledger.workers",
    "tests.ledger.kills",
    "dprelease.runtime.registration",
    "dprelease.dataset",
    "dprelease.engines.loading",
    "dprelease.plans.running",
    "dprelease.releases.queries.request",
]
PROCESSES.set_forkserver_preload(PRELOADED)
SHARE = Fraction(1, 10**4)


def register_file(location, folder, epsilon=1):
    path = Path(folder) / "people.csv"
    people().to_csv(path, index=False)
    return register(dp.Ledger(location), epsilon, data=path)


def _racer(location, name, start, results):
    data = dp.Ledger(location).dataset("people")
    data.check()
    start.wait()
    try:
        results.put(data.release(stepwise(), epsilon=0.2, name=name).table.seen.tolist())
    except dp.Error as error:
        results.put(type(error).__name__)


def race(location, names):
    """What each of several processes got when all asked for epsilon 0.2 at one moment."""
    start, results = PROCESSES.Barrier(len(names)), PROCESSES.Queue()
    racers = [
        PROCESSES.Process(target=_racer, args=(location, name, start, results)) for name in names
    ]
    for racer in racers:
        racer.start()
    outcomes = [results.get(timeout=240) for _ in racers]
    for racer in racers:
        racer.join()
    return outcomes


def _release_for_ever(location, prefix, pipe):
    data = dp.Ledger(location).dataset("people")
    data.release(stepwise(), epsilon=SHARE, name="warm-up")
    data.check()
    pipe.send("ready")
    for number in itertools.count():
        name = f"{prefix}-{number}"
        plan = stepwise(after_step=lambda step, value, name=name: pipe.send((name, step, value)))
        data.release(plan, epsilon=SHARE, name=name)


def kill_at_random(location, folder, kills):
    """Kill a busy process again and again, and check every promise. Returns the retries needed."""
    data, ledger = register_file(location, folder, epsilon=10), dp.Ledger(location)
    moments, retries = random.Random(0), 0
    for round_ in range(kills):
        receiver, sender = PROCESSES.Pipe(duplex=False)
        victim = PROCESSES.Process(target=_release_for_ever, args=(location, f"r{round_}", sender))
        victim.start()
        assert receiver.poll(120)
        receiver.recv()
        time.sleep(moments.uniform(0, 0.15))
        os.kill(victim.pid, signal.SIGKILL)
        victim.join()
        seen = []
        while receiver.poll():
            seen.append(receiver.recv())
        if round_ % 50 < 10:
            ledger.verify()
        paid = charges(ledger)
        for entry in paid:
            if entry["status"] == "unfinished":
                retries += 1
                data.release(stepwise(), epsilon=SHARE, name=entry["name"])
        assert data.remaining() == 10 - len(paid) * SHARE, "a retry is free"
        for name, step, value in seen:
            assert ledger.show(name).table.seen[step] == value, "what was seen is never redrawn"
    ledger.verify()
    return retries


def release_on_full_disk(location, room, pipe):
    data = dp.Ledger(location).dataset("people")
    data.check()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(location) + room,) * 2)
    try:
        for number in itertools.count():
            data.release(stepwise(), epsilon=SHARE, name=f"r{room}-{number}")
    except dp.Error as error:
        pipe.send((type(error).__name__, str(error)))


def release_unprivileged(location, pipe):
    data = dp.Ledger(location).dataset("people")
    data.check()
    data.release(stepwise(), epsilon=SHARE, name="warm-up")
    if os.geteuid() == 0:  # root may write anywhere
        os.seteuid(65534)
    else:
        Path(location).parent.chmod(0o555)
    outcomes = [float(data.remaining())]
    for name in (None, "named"):
        try:
            outcomes.append(data.release(stepwise(), epsilon=SHARE, name=name).record["entry"])
        except dp.Error as error:
            outcomes.append(type(error).__name__)
    pipe.send(outcomes)


def in_another_process(work, *arguments):
    receiver, sender = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=work, args=(*arguments, sender))
    process.start()
    sender.close()
    result = receiver.recv()
    process.join()
    return result
