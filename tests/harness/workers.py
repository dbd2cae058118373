"""Keeping pytest's own processes cheap: the suite is bound by processor time."""

import gc
import os


def pytest_configure(config):
    """Give each worker, with all that it starts, its own share of the cores.

    A worker's processes mostly take turns, and waking one on another virtual core is dear: it
    nearly doubles the cost of starting RabbitMQ.
    """
    if hasattr(config, "workerinput") and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        shares = min(len(cores), config.workerinput["workercount"])
        number = int(config.workerinput["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number % shares :: shares])


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    # What was imported stays to the end, so no garbage collection need walk through it.
    gc.freeze()
    gc.enable()
