"""Leaks and garbage with known answers. Usage: verdicts.py CASE [COUNT]"""
import array
import ctypes
import gc
import os
import struct
import sys
import threading
import weakref

COUNT = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.calloc.restype = ctypes.c_void_p
new_capsule = ctypes.pythonapi.PyCapsule_New
new_capsule.restype = ctypes.py_object
new_capsule.argtypes = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p


def forget_decref(thing):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


class Message:
    """Has a block of malloc's, as an extension's object would."""

    def __init__(self, number):
        self.readings = [number + 0.5]
        self.native = new_capsule(libc.calloc(1, 3000), None, None)


class Peer:
    def __init__(self, message):
        self.message = message


def cycle(number):
    message = Message(number)
    message.peer = Peer(message)
    return message


def missing():
    for number in range(COUNT):
        forget_decref(Message(number))


def missing_in_cycles():
    for number in range(COUNT):
        forget_decref(cycle(number))
    gc.collect()


def weakly_held():
    messages = [Message(number) for number in range(COUNT)]
    for message in messages:
        forget_decref(message)
    return weakref.WeakSet(messages)


def stale_slots():
    """Lists that shrank and a buffer keep the addresses of half of the leaks."""
    shelves = [[Message(number) for number in range(10)] for _ in range(COUNT // 10)]
    addresses = b"".join(id(m).to_bytes(8, "little") for shelf in shelves for m in shelf[::2])
    for shelf in shelves:
        for message in shelf:
            forget_decref(message)
        shelf[:] = shelf[::-1]
        shelf[:] = [None] * 6
    return shelves, addresses, bytearray(addresses)


def stale_file():
    """A file's buffer takes the place of a list's items."""
    messages = [Message(number) for number in range(COUNT)]
    for message in messages:
        forget_decref(message)
    size = sys.getsizeof(messages) - sys.getsizeof([])
    del messages
    return open(os.devnull, "rb", buffering=size)


def packed():
    """Nothing but data leads to these blocks."""

    def blocks():
        return [libc.calloc(1, 3000) for _ in range(COUNT)]

    return ([struct.pack("<BQ", 1, block) for block in blocks()],
            bytearray(struct.pack(f"<3x{COUNT}Q", *blocks())), array.array("Q", blocks()),
            bytes(1 << 30))


def one_large():
    forget_decref([Message(number) for number in range(COUNT)])


def garbage():
    gc.collect()
    gc.disable()
    for number in range(COUNT):
        cycle(number)


def frozen():
    messages = [cycle(number) for number in range(COUNT)]
    gc.collect()
    gc.freeze()
    del messages
    gc.collect()


def interned():
    """Immortal in some versions, and then nothing but the table leads to them."""
    for number in range(COUNT):
        sys.intern(f"name_{number}")
        compile(f"variable_{number}", "", "eval")


def pause():
    print("ready", os.getpid(), flush=True)
    sys.stdin.read()


def collecting():
    """Stops in a finalizer, with the garbage moved off the collector's lists."""

    class Pauser:
        def __del__(self):
            pause()
            os._exit(0)

    gc.disable()
    for number in range(COUNT):
        cycle(number).pauser = Pauser() if number == COUNT // 2 else None
    gc.collect()


def in_trashcan():
    """Stops while a deep structure is being freed, with parts of it put off."""

    class Pauser:
        def __del__(self):
            pause()
            os._exit(0)

    nest = [Pauser()]
    for _ in range(20):
        tail = [Peer([number + 0.5]) for number in range(COUNT // 20)]
        for _ in range(3000):
            tail = [tail]
        nest.append(tail)
    del tail, nest


def forked():
    """The child has lost the threads, and whatever their frames held."""
    barrier = threading.Barrier(5)

    def work():
        messages = [Message(number) for number in range(COUNT)]
        barrier.wait()
        threading.Event().wait()
        return messages

    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    barrier.wait()
    if os.fork() != 0:
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]))


kept = globals()[sys.argv[1]]()
pause()
