"""Keeps blocks that come from malloc, each made by another kind of instruction."""
import ctypes
import select
import sys

KEPT = []


def call(size):
    KEPT.append(bytes(size))  # by call


def operator(size):
    text = "a" * size  # by operator
    KEPT.append(text)


def method(text):
    KEPT.append(text.upper())  # by method


def continued(text):
    KEPT.append(
        f"{text}{text}"  # by continued
    )


ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER_ANY
TEXT = "x" * 700
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.002)[0]:
    call(1000)
    operator(2000)
    method(TEXT)
    continued(TEXT)
