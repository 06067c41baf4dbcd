"""Usage: descriptors.py ROOTSCAN TARGET EXPECTED

Checks that `record TARGET -o -` gives the bytes of EXPECTED through descriptors that no shell makes.
"""
import fcntl
import os
import socket
import subprocess
import sys
import tempfile
import termios
import time

rootscan, target, expected_path = sys.argv[1:]
with open(expected_path, "rb") as file:
    expected = file.read()
RECORD = [rootscan, "record", target, "-o", "-"]


def record_to(descriptor):
    subprocess.run(RECORD, stdout=descriptor, stderr=subprocess.DEVNULL, check=True)


def through_file(before, offset):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(before)
        file.seek(offset)
        record_to(file)
        assert file.tell() == offset + len(expected)
        file.seek(0)
        assert file.read() == before[:offset] + expected + before[offset + len(expected):]


def through_full_pipe(command):
    """Reads only once the writer must have been refused."""
    reader, writer = os.pipe()
    room = fcntl.fcntl(writer, 1031, 4096)  # F_SETPIPE_SZ, which Python 3.9 lacks
    os.set_blocking(writer, False)
    process = subprocess.Popen(command, stdout=writer, stderr=subprocess.DEVNULL)
    os.close(writer)
    while process.poll() is None and not any(fcntl.ioctl(reader, termios.FIONREAD, bytes(4))):
        time.sleep(0.01)
    with open(reader, "rb") as pipe:
        got = pipe.read()
    assert process.wait() == 0 and len(got) > room
    return got


def through_socket_into_rootscan():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        theirs.setblocking(False)
        reader = subprocess.Popen([rootscan, "record", "-", "-o", "copy"], stdin=theirs,
                                  stdout=subprocess.DEVNULL)
        record_to(ours)
    assert reader.wait() == 0
    subprocess.run([rootscan, "record", expected_path, "-o", "direct"], stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["cmp", "copy", "direct"], check=True)


through_file(b"", 0)
through_file(b"head", 4)
through_file(b"x" * (len(expected) + 100), 10)
with open("named", "w+b") as file:
    record_to(file)
    assert os.pread(file.fileno(), len(expected) + 1, 0) == expected
    assert os.stat("named").st_mode & 0o777 == 0o600
assert through_full_pipe(RECORD) == expected
roots = [rootscan, "roots", "--all", "--json", target]
assert through_full_pipe(roots) == subprocess.run(roots, capture_output=True, check=True).stdout
through_socket_into_rootscan()
