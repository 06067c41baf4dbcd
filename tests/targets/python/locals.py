"""Keeps 4 MB or more in a local variable, in the way that the argument names."""
import asyncio
import os
import sys
import threading

TASKS = 3000
ERRORS = []
STREAMS = []
never = threading.Lock()
never.acquire()


class Order:
    def __init__(self, number):
        self.note = str(number) * 500


def orders(count=2000):
    return [Order(1000 + number) for number in range(count)]


def wait(*_):
    print("ready", flush=True)
    os.read(0, 1)
    os._exit(0)


def ship(batch):
    alias = batch
    print("address", hex(id(alias[7])))
    wait(alias)


def thread():
    def worker():
        backlog = orders()
        sorted([backlog], key=ship)

    threading.Thread(target=worker).start()
    never.acquire()


def threads():
    barrier = threading.Barrier(5)

    def worker():
        backlog = orders(500)
        barrier.wait()
        never.acquire()

    for _ in range(4):
        threading.Thread(target=worker).start()
    barrier.wait()
    wait()


def cell():
    seen = orders()
    (lambda: wait(seen))()


def temporary():
    for _ in orders():
        wait()


def produce(count):
    history = orders(count)
    yield len(history)


def generator():
    for _ in produce(2000):
        wait()


def generators():
    STREAMS.extend(produce(4) for _ in range(500))
    for stream in STREAMS:
        next(stream)
    wait()


def load(number):
    rows = orders(4)
    raise ValueError(number, len(rows))


def traceback():
    for number in range(500):
        try:
            load(number)
        except ValueError as error:
            ERRORS.append(error)
    wait()


async def parse(data):
    await asyncio.sleep(9999)


async def handle(size):
    payload = b"x" * size
    await parse(payload)


async def serve(size, count):
    for _ in range(count):
        asyncio.create_task(handle(size))
    await asyncio.sleep(0)
    wait()


def tasks():
    asyncio.run(serve(4000, TASKS))


def empty_tasks():
    asyncio.run(serve(0, TASKS))


def running_task():
    async def consume():
        backlog = orders()
        wait(backlog)

    asyncio.run(consume())


def stale():
    """The only pointers to these lie in slots above the top of the stack."""
    import ctypes

    def lose(depth):
        if depth:
            return lose(depth - 1)
        lost = orders()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(lost))

    worker = threading.Thread(target=lambda: (lose(50), barrier.wait(), never.acquire()))
    barrier = threading.Barrier(2)
    worker.start()
    barrier.wait()
    wait()


globals()[sys.argv[1]]()
