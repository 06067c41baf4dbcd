"""Eight threads at a time start, trade objects and end. Nothing leaks.

There are always SETTLED instances of Settled, made by threads that have ended, and at least SLOTS of
Traded, each of which is dropped by another thread than its maker. None is left of Dropped.
"""
import gc
import os
import sys
import threading
import weakref

WORKERS = 8
SETTLED = 4000
SLOTS = 64


class Settled:
    def __init__(self, number):
        self.name = f"settled-{number}"
        self.readings = [number / 7] * (number % 5)


class Dropped:
    __slots__ = ("number",)


class Traded:
    def __init__(self, number):
        self.parts = {f"part-{i}": (i / 3, [number]) for i in range(number % 9)}
        self.payload = bytes(number % 11 * 700)


def settle(first):
    for number in range(first, SETTLED, WORKERS):
        RESIDENTS.append(Settled(number))
        DOOMED.append(Dropped())


def count_up(limit):
    yield from range(limit)


def trade(seed):
    table, rows = SHARED_TABLE, SHARED_ROWS
    for number in count_up(seed % 50 + 100):
        traded = MARKET[(seed + number) % SLOTS]
        MARKET[(seed * 7 + number) % SLOTS] = Traded(seed + number)
        # Containers that several threads use give up their old arrays only after a delay.
        table[f"key-{seed}-{number}"] = weakref.ref(traded)
        rows.append(lambda: traded)
        if number % 40 == 39:
            table.clear()
            rows.clear()
        knot = [number]
        knot.append(knot)


def run_all(work, seeds):
    threads = [threading.Thread(target=work, args=(seed,)) for seed in seeds]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def churn():
    for first in range(0, sys.maxsize, WORKERS):
        run_all(trade, range(first, first + WORKERS))


RESIDENTS, DOOMED, SHARED_ROWS, SHARED_TABLE = [], [], [], {}
MARKET = [Traded(number) for number in range(SLOTS)]
run_all(settle, range(WORKERS))
DOOMED.clear()
gc.collect()
threading.Thread(target=churn, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
os._exit(0)
