"""Objects of many kinds, and the interpreter's own account of them.

Usage: objects.py FILE. Prints "ready" when the file has these lines, whose numbers are ids:
  object ID TRACKED NAME   each that the collector reaches, with its class
  referent ID              of the object above
  step FROM TO TEXT        how a programmer gets from one to the other
  length ID N
  explained ID             all of its references are in objects that the visitor knows exactly
  unheld ID                no word that points to it may be an edge
  raw ADDRESS              a buffer that looks like an object
  free ID                  on a free list
"""
import array, collections, contextvars, ctypes, datetime, functools, gc, os, sys, time, types, weakref

gc.disable()
out = open(sys.argv[1], "wb")
kept = []


def say(kind, *words):
    out.write(" ".join([kind, *map(str, words)]).encode() + b"\n")


class Item:
    pass


def item():
    made = Item()
    say("explained", id(made))
    return made


def step(holder, target, text):
    kept.append(holder)
    say("step", id(holder), id(target), text)


def sized(container):
    kept.append(container)
    say("length", id(container), len(container))
    return container


def leak(lost):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(lost))
    say("unheld", id(lost))
    return lost


def containers():
    plain = {"name": item(), 7: item(), "gone": item()}
    kept.append([plain.pop("gone")])
    step(sized(plain), plain["name"], "['name']")
    step(plain, plain[7], "[7]")
    large = sized({-(n << 40): item() for n in range(300)})
    step(large, large[-(299 << 40)], f"[{-(299 << 40)}]")
    for text in "é", "€uro", "\U0001f600":
        keyed = {sized(text * 2): item()}
        step(keyed, keyed[text * 2], f"['{text * 2}']")
    for make in list, tuple, collections.deque, type("Sub", (list,), {}), type("Sub", (tuple,), {}):
        sequence = sized(make(item() for _ in range(200)))
        step(sequence, sequence[130], "[130]")
    queue = collections.deque(item() for _ in range(200))
    queue.rotate(70)
    step(sized(queue), queue[199], "[199]")
    for make in set, frozenset:
        for count in 2, 100:
            members = sized(make(item() for _ in range(count)))
            step(members, next(iter(members)), "key")
    ordered = sized(collections.OrderedDict((item(), n) for n in range(50)))
    step(ordered, next(reversed(ordered)), "key")
    lazy = collections.defaultdict(lambda: 0, a=item())
    step(lazy, lazy.default_factory, ".default_factory")
    step(lazy, lazy["a"], "['a']")
    kept.extend([iter([item()]), iter((item(),)), iter({item()}), {1: item()}.values(),
                 iter({1: item()}), types.MappingProxyType({1: item()}), slice(item()),
                 types.SimpleNamespace(a=item()), time.localtime(), os.stat("/"),
                 datetime.datetime(2020, 1, 1), datetime.time(), range(1 << 70), 1j,
                 array.array("q", range(100)), sized(b"x" * 99), sized(bytearray(99))])


def instances():
    class Order:
        def __init__(self):
            self.first, self.second = item(), item()

    class Slotted:
        __slots__ = "left", "right", "__weakref__"

    class Both(Slotted):
        pass

    order = Order()
    step(order, order.second, ".second")
    step(order, Order, ".__class__")
    opened = Order()
    step(opened, opened.__dict__, ".__dict__")
    step(opened, opened.first, ".first")
    kept.append(Order().__dict__)
    crowded = Order()
    for n in range(50):
        setattr(crowded, f"extra{n}", item())
    step(crowded, crowded.extra49, ".extra49")
    for make in Slotted, Both:
        slotted = make()
        slotted.right = item()
        step(slotted, slotted.right, ".right")
    slotted.other = item()
    step(slotted, slotted.other, ".other")
    for base, value in (int, -1 << 100), (str, "text"), (bytes, b"12345"), (tuple, "abc"), \
            (float, 1), (dict, {}), (set, ()), (OSError, 2):
        derived = type("Derived", (base,), {})(value)
        derived.tag = item()
        step(derived, derived.tag, ".tag")
    Order.registry = item()
    step(Order, Order.registry, ".registry")
    module = types.ModuleType("made")
    module.CACHE = item()
    step(module, module.CACHE, ".CACHE")
    kept.append(type("Meta", (type,), {})("Made", (), {"__slots__": ["a"]})())


def callables():
    captured = item()

    def closure(default=item(), *, keyword=item()):
        return captured

    step(closure, closure.__closure__, ".__closure__")
    step(closure, closure.__defaults__, ".__defaults__")
    step(closure, closure.__code__, ".__code__")
    step(closure.__code__, closure.__code__.co_consts, ".co_consts")
    step(closure.__closure__[0], captured, ".cell_contents")
    for method in types.MethodType(closure, item()), [item()].append, item().__eq__:
        step(method, method.__self__, ".__self__")
    step(property(None, closure), closure, ".fset")
    step(classmethod(closure), closure, ".__func__")
    partial = functools.partial(closure, item(), keyword=item())
    step(partial, partial.keywords, ".keywords")
    for size in None, 8:
        cached = functools.lru_cache(size)(lambda key: item())
        for n in range(5):
            cached(item())
        kept.append(cached)
    error = KeyError(item())
    error.__cause__ = ValueError()
    step(error, error.__cause__, ".__cause__")
    variable = contextvars.ContextVar("name", default=item())
    kept.append(variable)


def keeping_nothing():
    kept.append(weakref.ref(leak(Item())))
    kept.append(weakref.proxy(leak(Item())))
    kept.append(Item())
    leak(weakref.ref(kept[-1], print))
    name = sys.intern("never" + str(os.getpid()))
    if sys.getrefcount(name) < 100:  # some versions make it immortal
        leak(name)
    shortened = [0, 1, 2, leak(Item())]
    shortened.pop()
    queue = collections.deque([leak(Item()), 0, leak(Item())])
    queue.pop(), queue.popleft()
    grown = {leak(Item())}
    grown.update(range(8))
    grown.difference_update([member for member in grown if isinstance(member, Item)])
    address = id(leak(Item())).to_bytes(8, "little")
    kept.extend([shortened, queue, grown, address * 2, bytearray(address), address.decode("latin1"),
                 array.array("d", address)[0], array.array("q", address)])

    class Base:
        method = leak(lambda: 0)

    Base.method
    del Base.method
    kept.append(Base)
    for _ in range(3):
        leak([])
        leak({})


def impostors():
    for original in 1.5 * len(kept), [Item()], Item():
        before = 0 if isinstance(original, float) else sys.getsizeof(original) - original.__sizeof__()
        copy = bytearray(ctypes.string_at(id(original) - before, before + 64))
        kept.extend([original, copy])
        say("raw", ctypes.addressof(ctypes.c_char.from_buffer(copy)))
    for first in None, Item():
        for classes in [first, float, 0, 0], [0, 0, first, list, 0, 0, 0, 0]:
            kept.append(classes)
            say("raw", ctypes.c_void_p.from_address(id(classes) + object.__basicsize__ + 8).value)


def module_state():
    """A state that begins as an object does, and keeps one."""
    api = ctypes.pythonapi
    api.PyMem_Calloc.restype = ctypes.c_void_p
    state = (ctypes.c_size_t * 8).from_address(api.PyMem_Calloc(8, 8))
    state[:2] = 1, id(float)
    module = types.ModuleType("extension")
    ctypes.c_void_p.from_address(id(module) + object.__basicsize__ + 16).value = ctypes.addressof(state)
    kept.append(module)
    say("raw", ctypes.addressof(state))


def name_of(cls, names={}):
    if id(cls) not in names:
        module = type.__dict__["__module__"].__get__(cls) if "__module__" in vars(cls) or \
            not cls.__flags__ & 1 << 9 else None
        known = isinstance(module, str) and module != "builtins"
        names[id(cls)] = f"{module}.{cls.__qualname__}" if known else cls.__qualname__
    return names[id(cls)]


def census(waiting=[], seen=set()):
    waiting += gc.get_objects()
    while waiting:
        one = waiting.pop()
        if id(one) in seen:
            continue
        seen.add(id(one))
        say("object", id(one), int(gc.is_tracked(one)), name_of(type(one)))
        # These change, or keep what they list alive.
        if one is not waiting and one is not seen and one is not name_of.__defaults__[0]:
            referents = gc.get_referents(one)
            waiting += referents
            out.write(b"".join([b"referent %d\n" % id(referent) for referent in referents]))


def fill_free_lists():
    dying = [(0.5 + n, [], {}, (n,) * 17) for n in range(30)]
    ids = [id(one) for one in dying[15]]
    del dying
    for one in ids:
        say("free", one)


for part in containers, instances, callables, keeping_nothing, impostors, module_state:
    part()
name_of(Item)
gc.collect()
census()
fill_free_lists()
out.flush()
os.write(1, b"ready\n")
os.read(0, 1)
