"""Each thread keeps about 2 MB in a local variable, in a way of its own."""
import asyncio
import ctypes
import os
import threading
import time

ERRORS = []
STREAMS = []
arrivals = []
never = threading.Lock()
never.acquire()


class Order:
    def __init__(self, number):
        self.note = str(number) * 1000


def orders(count=500):
    return [Order(1000 + number) for number in range(count)]


def wait(*_):
    arrivals.append(None)
    never.acquire()


def ship(batch):
    alias = batch
    print("address", hex(id(alias[7])))
    wait(alias)


def worker():
    backlog = orders()
    sorted([backlog], key=ship)


def one_of_four():
    share = orders(125)
    wait()


def cell():
    seen = orders()
    (lambda: wait(seen))()


def temporary():
    for _ in orders():
        wait()


def produce():
    history = orders()
    yield len(history)


def generator():
    for _ in produce():
        wait()


def stream():
    recent = orders(2)
    yield len(recent)


def load():
    rows = orders(2)
    raise ValueError(len(rows))


def store():
    for _ in range(250):
        STREAMS.append(stream())
        next(STREAMS[-1])
        try:
            load()
        except ValueError as error:
            ERRORS.append(error)
    wait()


async def parse(data):
    await asyncio.sleep(9999)


async def handle():
    payload = os.urandom(1000)
    await parse(payload)


async def serve():
    for _ in range(2000):
        asyncio.create_task(handle())
    await asyncio.sleep(0)
    inbox = orders()
    wait(inbox)


def lose(depth):
    """Nothing is left of this list but a count, and slots above the top of the stack."""
    if depth:  # through native frames, so that copies lie in the dead part of that stack too
        return sorted([depth - 1], key=lose)[0]
    lost = orders()
    ctypes.pythonapi.Py_IncRef(ctypes.c_void_p(id(lost)))


jobs = [worker, *[one_of_four] * 4, cell, temporary, generator, store,
        lambda: asyncio.run(serve()), lambda: (lose(20), wait())]
for job in jobs:
    threading.Thread(target=job).start()
while len(arrivals) < len(jobs):
    time.sleep(0.001)
print("ready", flush=True)
os.read(0, 1)
os._exit(0)
