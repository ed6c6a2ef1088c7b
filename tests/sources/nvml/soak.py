"""A week of `gpueff serve`'s loop on a simulated clock. Prints what it holds after each day."""

import gc
import json
import os
import sys
import threading
import time
from itertools import product
from pathlib import Path

from gpueff.config.settings import Settings
from gpueff.logs import start_logging
from gpueff.model import Claim, Holder
from gpueff.sampling.inputs import open_inputs
from gpueff.sampling.loop import sample
from gpueff.serving.node import Node
from tests.fakes.nvml.layout import LIMITS

INTERVAL, DAY = 120, 86400


class Clock(threading.Event):
    """Stands in for the stop event: waiting takes no time, and moves the clock."""

    now = 1000.0

    def wait(self, timeout=None):
        self.now += timeout
        return self.is_set()


class Turnover:
    """The real attribution, and beside its holders a pod that is new every ten minutes."""

    def __init__(self, real, clock):
        self._real, self._clock = real, clock

    def claims(self, readings):
        real = self._real.claims(readings)
        names = {r.device.key: f"job-{r.device.index}-{self._clock.now // 600}" for r in readings}
        return {
            key: (*real.get(key, ()), Claim(Holder("job", "job", pod=name), scheduled=True))
            for key, name in names.items()
        }


def soak(nvml):
    clock = Clock()
    time.monotonic = lambda: clock.now
    start_logging()
    gpus = [nvml.add_gpu() for _ in range(4)]
    # The fake's GPM runs on the real clock: it would add series only when this process is held up.
    for gpu, metric in product(gpus, range(LIMITS["MAX_METRIC_ID"])):
        gpu.fail_metric(metric, 999)
    settings = Settings(interval=INTERVAL)
    inputs = open_inputs(settings)
    node = Node(settings, inputs.source.status, inputs.attributor.status)
    ticks = sample(
        inputs.source, Turnover(inputs.attributor, clock), INTERVAL, clock, time.monotonic
    )
    for number, tick in enumerate(ticks, 1):
        node.book(tick)
        gpus[0].processes([(os.getpid(), 100, 50), (3_000_000 + number, 100, 50)])
        if number % 30 == 0:
            gpus[1].mig([[1] * 7, [3, 3], None][number // 30 % 3])
            gpus[2].fail(15 if number % 60 else 0)
        if number % 5 == 0:
            page = node.metrics(openmetrics=False)
        minute = number * INTERVAL % DAY // 60
        if minute == 600:
            nvml.stop_driver()
        elif minute == 610:
            nvml.start_driver()
        elif minute == 0:
            # The loop does not wait for a check of known processes. One that is stuck still counts.
            for thread in threading.enumerate():
                if thread.name == "pids":
                    thread.join(10)
            gc.collect()
            held = sys.getallocatedblocks(), page.count(b"\n"), threading.active_count()
            print(json.dumps(held))
            if clock.now > 7 * DAY - INTERVAL:
                clock.set()
    inputs.source.close()
    counts = nvml.counts
    print(json.dumps([counts.gpm_allocs, counts.gpm_frees, counts.gpm_misuse]))


if __name__ == "__main__":
    import ctypes

    from tests.fakes.nvml import FakeNvml

    driver = FakeNvml(Path(sys.argv[1]))
    os.environ.update(driver.env)
    ctypes.CDLL(str(driver.library))
    soak(driver)
