"""Keeps memory in each of the usual places, and prints what rootscan should say of them.
Usage: hoards.py COUNT

hoard PATH COUNT CLASS ADVICE   a finding, with a word of its advice
object ADDRESS EXPRESSION       the path to one object
"""
import collections
import functools
import logging
import queue
import sys
import threading
import types

COUNT = int(sys.argv[1])
SIZE = 900


def module(name, source):
    made = sys.modules[name] = types.ModuleType(name)
    exec(source, made.__dict__)
    return made


def hoard(path, kind, advice="limit", count=COUNT):
    print("hoard", path, count, kind, advice)


def mark(expression):
    print("object", hex(id(eval(expression, dict(sys.modules)))), expression)


class Load:
    def __init__(self):
        self.data = bytes(SIZE)

    def notify(self):
        pass


class Slotted:
    __slots__ = ("data", "next")

    def __init__(self, following=None):
        self.data = bytes(SIZE)
        self.next = following


class Order:
    def __init__(self, number):
        self.customer = f"customer-{number}"
        self.lines = [{"sku": f"article-{number}"} for _ in range(3)]
        if number % 2:
            vars(self)["odd"] = True


class Registry:
    hooks = []

    class Inner:
        seen = set()


class Service:
    def __init__(self):
        self.pending = queue.Queue()
        self.by_id = {}


class Handler(logging.Handler):
    def __init__(self):
        super().__init__()
        self.data = bytes(SIZE)


class Worker(threading.Thread):
    def run(self):
        self.jobs = [Load() for _ in range(COUNT)]
        busy.set()
        threading.Event().wait()


@functools.lru_cache(maxsize=None)
def unbounded(number):
    return Load()


def remember(item, seen=[]):
    seen.append(item)


def make_recorder():
    history = []

    def record(item):
        history.append(item)

    return record


module("cache", "ORDER_CACHE = {}")
module("views", "from cache import ORDER_CACHE")
from views import ORDER_CACHE

LOADS = []
RECENT = collections.deque()
ORDERED = collections.OrderedDict()
BY_USER = collections.defaultdict(list)
CLASSES = []
WAITING = Load()
WAITING.parts = types.SimpleNamespace(inner=types.SimpleNamespace(all=[]))
CHAIN = None
VALUES = types.SimpleNamespace(
    none=None, flag=True, number=-70000, real=0.1, text="größe", raw=b"\0\xff", items=[])
service = Service()
record = make_recorder()
log = logging.getLogger("shop")


def fill():
    global CHAIN
    for number in range(COUNT):
        ORDER_CACHE[f"order-{number}"] = Order(number)
        LOADS.append(Load())
        RECENT.append(Load())
        ORDERED[number, "x"] = Load()
        BY_USER[f"key-0123456789abcde{number % 4}"].append(Load())
        CHAIN = Slotted(CHAIN)
        Registry.hooks.append(Load().notify)
        Registry.Inner.seen.add(Slotted())
        service.pending.put(Load())
        service.by_id[number] = Load()
        WAITING.parts.inner.all.append(service.by_id[number])
        log.handlers.append(Handler())
        unbounded(number)
        remember(Load())
        record(Load())
    for number in range(COUNT // 4):
        CLASSES.append(type("Made", (), {"data": bytes(3 * SIZE)}))


fill()
busy = threading.Event()
Worker(daemon=True).start()
busy.wait()
for load in LOADS:
    pass
_ = RECENT

hoard("cache.ORDER_CACHE", "Order")
hoard("__main__.LOADS", "Load")
hoard("__main__.RECENT", "Load", "maxlen")
hoard("__main__.ORDERED", "Load")
hoard("__main__.BY_USER", "Load", "defaultdict")
hoard("__main__.CHAIN", "Slotted")
hoard("__main__.CLASSES", "type", count=COUNT // 4)
hoard("__main__.Registry.hooks", "method", "WeakMethod")
hoard("__main__.Registry.Inner.seen", "Slotted")
hoard("__main__.service.pending.queue", "Load", "maxsize")
hoard("__main__.service.by_id", "Load")
hoard("__main__.log.handlers", "Handler", "removeHandler")
hoard("__main__.unbounded", "Load", "cache_clear")
hoard("__main__.remember.__defaults__.seen", "Load", "None")
hoard("__main__.record.__closure__.history", "Load")
hoard("self.jobs", "Load")  # and not by way of threading._active
mark("cache.ORDER_CACHE['order-8'].lines[2]")
mark("__main__.VALUES")
mark("__main__.Registry.hooks[12].__self__")
mark("__main__.ORDERED[(5, 'x')].data")
mark("__main__.LOADS[%d]" % (COUNT - 1))
print("ready", flush=True)
sys.stdin.read()
