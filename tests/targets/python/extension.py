"""Holds objects as a C extension does: in its global, and in a block from malloc."""
import ctypes
import sys


class Entry:
    def __init__(self):
        self.data = bytes(1000)


class Callback:
    pass


def store(address, value):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    ctypes.c_void_p.from_address(address).value = id(value)


calloc = ctypes.CDLL(None).calloc
calloc.restype = ctypes.c_void_p
new_capsule = ctypes.pythonapi.PyCapsule_New
new_capsule.restype = ctypes.py_object

block = calloc(1, 64)
HANDLE = new_capsule(ctypes.c_void_p(block), None, None)
store(block + 24, {"done": Callback()})
store(ctypes.addressof(ctypes.c_void_p.in_dll(ctypes.CDLL(sys.argv[1]), "registry")),
      [Entry() for _ in range(1500)])
print("ready", flush=True)
sys.stdin.read()
