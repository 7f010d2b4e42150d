"""A warm process: it imports heavy modules once, then forks a confined guest for each request.

It never runs a guest's code, so nothing that one guest does can reach the next.
"""

import gc
import importlib
import json
import os
import signal
import socket
import struct
import sys
from contextlib import suppress
from typing import NoReturn

from tercet_core.sandbox._confine import confine

LENGTH = struct.Struct("I")
ENDING = struct.Struct("qd")  # exit status, seconds of CPU time


class Channel:
    """The guest's end of the conversation, made of the only two calls that it is sure to be allowed."""

    def __init__(self, descriptor: int) -> None:
        self._reader = os.fdopen(descriptor, "rb")
        self._writer = os.fdopen(descriptor, "wb", closefd=False)

    def send(self, message: bytes) -> None:
        self._writer.write(LENGTH.pack(len(message)) + message)
        self._writer.flush()

    def receive(self) -> bytes:
        return self._reader.read(*LENGTH.unpack(self._reader.read(LENGTH.size)))


def serve(descriptor: int, entry: str) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the host decides what Ctrl-C ends
    module, _, function = entry.partition(":")
    gc.disable()  # collections slow the imports, and would make each guest copy their pages
    main = getattr(importlib.import_module(module), function)
    gc.freeze()
    gc.enable()
    with socket.socket(fileno=descriptor) as host, suppress(ConnectionError):
        host.sendall(b"!")
        while descriptors := socket.recv_fds(host, 1, 1)[1]:
            if not (pid := os.fork()):
                host.close()
                _become_guest(descriptors[0], main)
            os.close(descriptors[0])
            try:
                host.sendall(LENGTH.pack(pid))
                host.recv(1)  # the host has finished with this guest, or has died
            finally:
                os.kill(pid, signal.SIGKILL)
            _, status, usage = os.wait4(pid, 0)
            host.sendall(ENDING.pack(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime))
    os._exit(0)  # an orderly exit would spend a second unloading the imports


def _become_guest(descriptor: int, main: object) -> NoReturn:
    try:
        assert callable(main)
        channel = Channel(descriptor)
        settings = json.loads(channel.receive())
        os.chdir(settings["folder"])
        confine(**settings["confine"])
        sys.path[:] = settings["path"]
        os.dup2(1, 2)  # both now go nowhere
        channel.send(b"confined")
        main(channel)
        os._exit(0)
    finally:
        os._exit(1)
