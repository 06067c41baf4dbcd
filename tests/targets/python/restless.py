"""Loses nothing, but is always in the middle of something."""
import asyncio
import collections
import decimal
import functools
import gc
import itertools
import json
import os
import pickle
import re
import sqlite3
import sys
import threading
import weakref


class Node:
    def __init__(self, parent):
        self.parent, self.children = parent, []
        if parent:
            parent.children.append(self)


class Slotted:
    __slots__ = "left", "right", "__weakref__"


def tables():
    table = {f"key-{number}": [number] for number in range(6000)}
    table[0] = set(table)
    ordered = collections.OrderedDict(table)
    table.copy().clear()
    return collections.Counter(map(str, ordered))


def sequences():
    rows = [(str(number), number + 0.5) for number in range(6000)]
    rows.sort(key=lambda row: row[0][::-1])
    rows[100:5000] = tuple([row] for row in rows[:2000])
    rows.extend(zip(itertools.count(1000), map(str, range(3000))))
    del rows[::2]
    return collections.deque(rows * 2, maxlen=2000), "".join(map(str, rows))


def cycles():
    root = Node(None)
    for _ in range(2000):
        Node(Node(root))
    root.weak = weakref.WeakSet(root.children)
    del root
    gc.collect()


def nests():
    nest = None
    for number in range(3000):
        pair = Slotted()
        pair.left, pair.right = nest, {"number": [number]}
        nest = [(pair,)]


def codecs():
    text = json.dumps([{"id": number, "tags": [str(number)]} for number in range(1000)])
    pickle.loads(pickle.dumps(json.loads(text)))
    re.findall(r'"(\w+)": (\d+)', text)
    sum(decimal.Decimal(number) ** 40 for number in range(300))
    database = sqlite3.connect(":memory:")
    database.execute("create table t (a, b)")
    database.executemany("insert into t values (?, ?)", enumerate(text[:500]))
    database.execute("select * from t").fetchall()
    database.close()


def classes():
    source = "".join(f"class C{n}(Node):\n def f(self, a{n}=[]): return {n}.5\n" for n in range(150))
    exec(source, {"Node": Node})


def failures():
    @functools.lru_cache(maxsize=200)
    def descend(depth, salt):
        local = [str(depth)]
        return descend(depth - 1, salt) if depth else 1 / salt + len(local)

    for salt in range(6):
        try:
            descend(150, salt)
        except ZeroDivisionError as error:
            error.itself = error


def tasks():
    async def numbers():
        for number in range(3):
            await asyncio.sleep(0)
            yield [number]

    async def consume():
        return [number async for number in numbers()]

    async def gather():
        await asyncio.gather(*(consume() for _ in range(150)))

    asyncio.run(gather())


def threads():
    local = threading.local()
    thread = threading.Thread(target=lambda: setattr(local, "rows", [[n] for n in range(500)]))
    thread.start()
    thread.join()


def run(works):
    START.wait()  # their collections could starve the thread that starts them
    for work in itertools.cycle(works):
        work()


START = threading.Barrier(4)
WORKS = [globals()[name] for name in sys.argv[1:]] or [
    tables, sequences, cycles, nests, codecs, classes, failures, tasks, threads]
for first in range(3):
    threading.Thread(target=run, args=(WORKS[3 * first:] + WORKS[:3 * first],), daemon=True).start()
print("ready", flush=True)
START.wait()
sys.stdin.read()
os._exit(0)
