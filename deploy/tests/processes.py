"""The processes that a program has started."""

import psutil


def family(program):
    return psutil.Process(program.pid).children(recursive=True)


def survivors(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
