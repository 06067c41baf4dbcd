"""What a free-threaded build puts off. Each case has the same answer in an ordinary build, or less
garbage. Usage: postponed.py CASE"""
import ctypes
import gc
import sys
import threading

COUNT = 1000


class Parcel:
    def __init__(self):
        self.payload = bytes(2000)


def lose(thing):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def dropped_by_another_thread():
    """Their maker sleeps, and so never counts the drops."""
    parcels, made = [], threading.Event()

    def make():
        parcels.extend(Parcel() for _ in range(COUNT))
        made.set()
        threading.Event().wait()

    threading.Thread(target=make, daemon=True).start()
    made.wait()
    parcels.clear()


def left_in_old_arrays():
    """Only the arrays that shared lists gave up still have the addresses of the leaks."""
    shelves = [[Parcel() for _ in range(COUNT // 10)] for _ in range(10)]
    in_thread(lambda: [shelf[0] for shelf in shelves])
    for shelf in shelves:
        for parcel in shelf:
            lose(parcel)
        shelf.clear()
    return shelves


def lost_code():
    for number in range(COUNT):
        lose(compile(f"{number}.5", "", "eval"))


def unused_classes():
    """Their headers count instances that only a thread's own counts know to be gone."""
    instances = [type("Made", (), {})() for _ in range(COUNT)]
    gc.collect()
    instances.clear()


gc.collect()
gc.disable()
kept = globals()[sys.argv[1]]()
print("ready", flush=True)
sys.stdin.read()
