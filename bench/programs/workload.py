#!/usr/bin/python3
"""workload.c in Python: as many objects, in a tree of the same shape.

    workload.py OBJECTS THREADS LEAKS

Prints "ready", then answers each line of its input with microseconds:
    stall   the longest that the process stood still since it was last asked
    census  one count of the collector's objects by class, from inside
"""
import collections
import ctypes
import gc
import os
import random
import sys
import threading
import time

OBJECTS_PER_NODE = 4
TICK_S = 50e-6


class Node:
    def __init__(self, number):
        self.name = f"node-{number}"
        self.details = (number + 0.5, self.name)
        self.left = self.right = self.cross = None


def build_tree(count):
    nodes = [Node(number) for number in range(count)]
    random.shuffle(nodes)
    for index, node in enumerate(nodes):
        node.left = nodes[2 * index + 1] if 2 * index + 1 < count else None
        node.right = nodes[2 * index + 2] if 2 * index + 2 < count else None
        node.cross = nodes[random.randrange(count)]
    return nodes[0]


def leak(count):
    for number in range(count):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(b"%160d" % number))


def watch_clock():
    global longest_stall, ticks
    last = time.monotonic()
    while True:
        time.sleep(TICK_S)
        now = time.monotonic()
        longest_stall, last = max(longest_stall, now - last), now
        ticks += 1


def stall():
    global longest_stall
    before = ticks
    while ticks < before + 2:
        time.sleep(TICK_S)
    longest, longest_stall = longest_stall, 0
    return longest


def census():
    begin = time.monotonic()
    collections.Counter(map(type, gc.get_objects()))
    return time.monotonic() - begin


objects, threads, leaks = map(int, sys.argv[1:])
longest_stall = ticks = 0
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY
random.seed(1)
gc.disable()
TREE = build_tree(objects // OBJECTS_PER_NODE)
leak(leaks)
for body in [threading.Event().wait] * threads + [watch_clock]:
    threading.Thread(target=body, daemon=True).start()
print("ready", flush=True)
for question in sys.stdin:
    print(int({"stall": stall, "census": census}[question.strip()]() * 1e6), flush=True)
os._exit(0)
