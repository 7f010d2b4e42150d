"""A process gives up its own rights, for good. Runs in the child, so it uses the standard library only."""

import ctypes
import errno
import os
import struct
import sys

if sys.platform != "win32":
    import resource  # here, since a confined process may be unable to load it

# Landlock's system calls have the same numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK = (1 << n for n in (0, 1, 2, 3, 6, 11))
_TRUNCATE = 1 << 14
# How many file rights each ABI knows. Naming one that it does not know is an error.
_RIGHTS_BY_ABI = {1: 13, 2: 14, 3: 15}

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SIGKILL, _SECCOMP_MODE_FILTER, _CAPABILITY_VERSION_3 = 9, 2, 0x20080522


def confine(
    *, parent: int, rlimits: dict[str, int], landlock: int, readable: list[str], seccomp: str
) -> None:
    """Keep only the right to read `readable` and to write the working folder. Call it before any thread.

    `landlock` is the ABI to use, or 0 for none; `seccomp` is a filter in hexadecimal, or empty for none.
    """
    if sys.platform == "linux":
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        if landlock:
            _restrict_files(landlock, readable)
        _call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
        _call("prctl", _PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
        if os.getppid() != parent:
            sys.exit("the parent has gone")
        if seccomp:
            program = ctypes.create_string_buffer(code := bytes.fromhex(seccomp))
            header = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
            _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header, 0, 0)
    if sys.platform != "win32":
        for name, limit in rlimits.items():
            kind = getattr(resource, name)
            ceiling = resource.getrlimit(kind)[1]
            lowest = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
            resource.setrlimit(kind, (lowest, lowest))


def landlock_abi() -> int:
    """The kernel's Landlock version, or OSError."""
    return _call("syscall", _CREATE_RULESET, 0, 0, 1)


def has_seccomp() -> bool:
    try:
        _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, 0, 0, 0)
    except OSError as error:
        return error.errno == errno.EFAULT  # it got as far as looking for the filter
    return False


def _restrict_files(abi: int, readable: list[str]) -> None:
    every_right = (1 << _RIGHTS_BY_ABI[min(abi, 3)]) - 1
    grants = {path: _READ_FILE | (_READ_DIR if os.path.isdir(path) else 0) for path in readable}  # noqa: PTH112
    grants[os.devnull] = _READ_FILE | _WRITE_FILE | _TRUNCATE
    grants[os.curdir] = ~(_EXECUTE | _MAKE_CHAR | _MAKE_BLOCK)

    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", every_right), 8, 0)
    for path, rights in grants.items():
        place = os.open(path, os.O_PATH)
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & every_right, place), 0)
        os.close(place)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _call(function: str, *arguments: int | bytes) -> int:
    # The functions are variadic, so each number has to be passed at full width.
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    returned: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if returned < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return returned
