"""Threads that wait in all kinds of calls. Prints what the interpreter says of those, innermost
first, as `call TID FUNCTION FILE LINE`. With `busy`, one more thread never stays anywhere."""
import asyncio
import os
import sys
import threading
import time

never = threading.Lock()
never.acquire()
arrivals = []


def park(*_):
    arrivals.append(None); never.acquire()


def descend(depth):
    return descend(depth - 1) if depth else park()


class Größe:
    def __init__(self):
        sorted([1], key=self.大小)

    def 大小(self, _):
        [
            park()
            for _ in "x"
        ]


def produce():
    try:
        raise KeyError
    except KeyError:
        yield park()


def consume():
    def relay():
        yield from produce()

    list(relay())


async def stream():
    yield park()


async def serve():
    async for _ in stream():
        pass


# Lines that leap both ways, by more than the short forms of a table can say.
exec(compile("def leap():\n  park(" + "\n" * 5000 + "str(1))\n" +
             "def fall():\n" + "  x = str(1)\n" * 300 + "\n" * 700 + "  leap()\n", "/no/🐍.py", "exec"))


async def request(number):
    """Each has code of its own, which is freed and whose memory the next one gets."""
    space = {}
    exec(compile("\n" * number + f"def f{number}(): return sum(range(999))", f"n{number}", "exec"),
         space)
    space.pop(f"f{number}")()


async def churn():
    while True:
        await asyncio.gather(*map(request, range(200)))


jobs = [lambda: descend(400), lambda: [Größe()], consume, lambda: asyncio.run(serve()), fall]
threads = [threading.Thread(target=job, daemon=True) for job in jobs]
for thread in threads:
    thread.start()
while len(arrivals) < len(threads):
    time.sleep(0.001)
for thread in threads:
    frame = sys._current_frames()[thread.ident]
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        print("call", thread.native_id, name, code.co_filename, frame.f_lineno)
        frame = frame.f_back
print("call", os.getpid(), "<module>", __file__, sys._getframe().f_lineno + 3)
if "busy" in sys.argv:
    threading.Thread(target=asyncio.run, args=(churn(),), daemon=True).start()
print("ready", flush=True); os.read(0, 1)
os._exit(0)
