"""Uses pymalloc as a C extension would. Usage: pools.py SCENARIO

Prints "kept ADDRESS", "freed ADDRESS" and "leak ADDRESS" for its blocks, and then "ready".
"""
import ctypes
import os
import select
import sys

POOL = 16384
# The interpreter itself seldom asks for these, and so leaves the freed ones alone.
RARE_SIZES = range(392, 480, 16)

api = ctypes.pythonapi
api.PyMem_Malloc.restype = ctypes.c_void_p
api.PyMem_Malloc.argtypes = [ctypes.c_size_t]
api.PyMem_Free.argtypes = [ctypes.c_void_p]
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY


def allocate(size):
    block = api.PyMem_Malloc(size)
    ctypes.memset(block, ord("x"), size)
    return block


def keep(blocks):
    return (ctypes.c_void_p * len(blocks))(*blocks)


def declare(kind, blocks):
    print("".join(f"{kind} {block:#x}\n" for block in blocks), end="", flush=True)


def blocks():
    # First, so that later calls write over the copies that ctypes makes of their addresses.
    leaked = [allocate(size) for size in (24, 300, 2000) for _ in range(150)]
    kept = [allocate(size) for size in range(8, 700, 8) for _ in range(5)]
    rare = [allocate(size) for size in RARE_SIZES for _ in range(150)]
    kept += rare[0::3]
    freed = rare[1::3] + rare[2::3]
    declare("leak", leaked)
    declare("kept", kept)
    declare("freed", freed)
    table = keep(kept)
    for block in freed:
        api.PyMem_Free(block)
    return table


def pinned():
    global SURVIVORS
    burst = [b"%0400d" % number for number in range(100000)]
    SURVIVORS = burst[::1000]


def own_pool():
    """Gives the blocks of a pool that has no others, and a table that keeps them."""
    made = [allocate(RARE_SIZES[0]) for _ in range(400)]
    return [block for block in made if block // POOL == made[300] // POOL], keep(made)


def used_after_free():
    pool, table = own_pool()
    api.PyMem_Free(pool[3])
    api.PyMem_Free(pool[5])
    ctypes.c_uint64.from_address(pool[3]).value = 0x4141414141414141
    return table


def miscounted():
    """As a pool is between the two stores of an allocation."""
    pool, table = own_pool()
    ctypes.c_uint32.from_address(pool[0] // POOL * POOL).value += 1
    return table


def miscounted_and_busy():
    table = miscounted()
    print("ready", flush=True)
    while not select.select([0], [], [], 0)[0]:
        for _ in range(1000000):
            pass
    return table


def churn():
    """Takes and returns arenas without pause."""
    print("ready", flush=True)
    while not select.select([0], [], [], 0)[0]:
        [bytes(number % 470) for number in range(20000)]


def subinterpreter():
    """From 3.12 on it has arenas of its own."""
    source = "KEPT = [str(n) * 9 for n in range(50000)]; print('kept', hex(id(KEPT[-1])), flush=True)"
    if sys.version_info >= (3, 13):
        import _interpreters as interpreters
    else:
        import _xxsubinterpreters as interpreters
    other = interpreters.create()
    interpreters.run_string(other, source)
    return other


HELD = globals()[sys.argv[1]]()
os.write(1, b"ready\n")
os.read(0, 1)
os._exit(0)
