"""A client that uses only what the manual says of the protocol, to show that it is enough.

Usage: protocol_client.py SOCKET VERSION REQUEST...

A REQUEST is a JSON object with a "type" and the fields that are not zero. Prints the daemon's
HELLO and each answer as JSON Lines.
"""
import json
import os
import re
import socket
import struct
import sys
from pathlib import Path

MAGIC = int.from_bytes(b"rootscan", "little")
FIRST_CONTROL_TYPE = 0x100
ITEMS = {
    "byte": "<B",
    "address": "<Q",
    "tid": "<i",
    "range": "<QQ",
    "cold_end": "<QQ",
    "register": "<16sII64s",
    "gc_field": "<IiII",
}

# The layouts come from the page's own tables, so a wrong row there fails the test.
PAGE = (Path(__file__).parents[2] / "docs/reference/messages.md").read_text()
LAYOUTS = {
    int(number, 0): (name, re.findall(r"`(\S+) (\w+)`", fields))
    for number, name, fields in re.findall(r"^\| (\d\w*) \| ([A-Z_]+) \|(.*)", PAGE, re.M)
}
TYPES = {name: number for number, (name, _) in LAYOUTS.items()}


def padded(data):
    return data + bytes(-len(data) % 8)


def encode_field(kind, value):
    if kind == "string":
        text = (value or "").encode()
        return struct.pack("<Q", len(text)) + padded(text + b"\0")
    if kind.endswith("[]"):
        item = struct.Struct(ITEMS[kind[:-2]])
        items = [item.pack(*each) for each in value or []]
        return struct.pack("<QQ", len(items), item.size if items else 0) + padded(b"".join(items))
    return struct.pack("<q" if kind == "i32" else "<Q", value or 0)


def decode_field(kind, body):
    """Gives the value and the rest of the body. A field past the end is all zeros."""
    body = body or bytes(16)
    (word,) = struct.unpack_from("<q" if kind == "i32" else "<Q", body)
    if kind == "string":
        return os.fsdecode(body[8 : 8 + word]), body[16 + word // 8 * 8 :]
    if kind.endswith("[]"):
        items = body[16 : 16 + word * struct.unpack_from("<Q", body, 8)[0]]
        return list(struct.iter_unpack(ITEMS[kind[:-2]], items)), body[16 + len(padded(items)) :]
    return word, body[8:]


def send(daemon, message, descriptors=()):
    number = TYPES[message["type"]]
    body = b"".join(encode_field(kind, message.get(name)) for kind, name in LAYOUTS[number][1])
    data = struct.pack("<II", 8 + len(body), number) + body
    if descriptors:
        socket.send_fds(daemon, [data], descriptors)
    else:
        daemon.sendall(data)


def read(daemon, length):
    data = daemon.recv(length, socket.MSG_WAITALL) if length else b""
    if len(data) < length:
        sys.exit("the connection ended before the answer")
    return data


def receive(daemon):
    while True:
        length, number = struct.unpack("<II", read(daemon, 8))
        body = read(daemon, length - 8)
        if number in LAYOUTS or number >= FIRST_CONTROL_TYPE:
            break
    name, fields = LAYOUTS[number]
    message = {"type": name}
    for kind, field in fields:
        message[field], body = decode_field(kind, body)
    return message


def send_debug_file(daemon, need):
    build_id = bytes(byte for (byte,) in need["build_id"]).hex()
    path = Path("/usr/lib/debug/.build-id", build_id[:2], build_id[2:] + ".debug")
    if need["kind"] == 1 and need["attempt"] == 0 and path.is_file():
        with path.open("rb") as file:
            send(daemon, {"type": "FILE"}, [file.fileno()])
    else:
        send(daemon, {"type": "FILE"})


def show(message):
    if message["type"] == "THREAD":
        message["registers"] = {
            name.split(b"\0")[0].decode(): hex(int.from_bytes(value[: bits // 8], "little"))
            for name, _, bits, value in message["registers"]
        }
    print(json.dumps(message))


def converse(daemon, request):
    """Shows the answer, and gives the type of its last message."""
    send(daemon, request)
    while True:
        message = receive(daemon)
        if message["type"] == "NEED_FILE":
            send_debug_file(daemon, message)
            continue
        show(message)
        if message["type"] in ("HELLO", "SUMMARY", "ERROR"):
            return message["type"]


def main(path, version, *requests):
    versions = {"oldest_version": int(version), "newest_version": int(version)}
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as daemon:
        daemon.connect(path)
        if converse(daemon, {"type": "HELLO", "magic": MAGIC, **versions}) == "HELLO":
            for request in requests:
                converse(daemon, json.loads(request))


if __name__ == "__main__":
    main(*sys.argv[1:])
