"""What this kernel can enforce, and what a confined process is given: paths, variables and limits."""

import os
import platform
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tercet_core.errors import InputError
from tercet_core.processes import ONE_THREAD
from tercet_core.sandbox import _confine
from tercet_core.sandbox._limits import MB, Limits
from tercet_core.sandbox._seccomp import ARCHITECTURES, build_filter

_SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu", "/usr/share/zoneinfo"),
)
# Some installations of Python do not start without these.
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT")
RISK = "with access to your files, keys and network"


@dataclass(frozen=True)
class Kernel:
    landlock: int = 0  # its ABI; 0 for none
    seccomp: bool = False
    obstacle: str | None = None  # why it cannot isolate

    @property
    def isolation(self) -> str:
        return "none" if self.obstacle else "Landlock and seccomp"

    @property
    def problem(self) -> str:
        return f"Model-written code cannot be isolated here: {self.obstacle}."

    def require_isolation(self, allow_unisolated: bool) -> None:
        if self.obstacle and not allow_unisolated:
            raise InputError(f"{self.problem} Pass --allow-unisolated to run it anyway, {RISK}.")


def probe_kernel() -> Kernel:
    if platform.system() != "Linux":
        return Kernel(obstacle=f"that needs Linux, and this is {platform.system()}")
    if platform.machine() not in ARCHITECTURES or sys.maxsize < 2**32:
        return Kernel(obstacle="that needs a 64-bit Python on x86_64 or aarch64")
    seccomp = _confine.has_seccomp()
    try:
        landlock = _confine.landlock_abi()
    except OSError as error:
        return Kernel(0, seccomp, f"Landlock (Linux 5.13 or later) is missing or disabled ({error.strerror})")
    if not seccomp:
        return Kernel(landlock, seccomp, "the kernel does not accept seccomp filters")
    for private in (Path.cwd(), Path(os.path.expanduser("~")).resolve()):  # noqa: PTH111 - no home is no error
        if any(private.is_relative_to(path.resolve()) for path in _readable()):
            return Kernel(landlock, seccomp, f"{private} lies among the libraries that the code has to read")
    return Kernel(landlock, seccomp)


def confinement(kernel: Kernel, limits: Limits, pid: int, reads: Path | None = None) -> dict[str, Any]:
    """The arguments with which our child `pid` calls `confine`."""
    rlimits = {"RLIMIT_CORE": 0, "RLIMIT_NOFILE": 256, "RLIMIT_FSIZE": int(limits.disk_mb * MB)}
    if sys.platform != "darwin":  # which refuses a limit on address space
        rlimits["RLIMIT_AS"] = int(limits.memory_mb * MB)
    return {
        "parent": os.getpid(),
        "rlimits": rlimits,
        "landlock": kernel.landlock,
        "readable": [str(path) for path in (*_readable(), reads) if path],
        "seccomp": build_filter(platform.machine(), pid, not reads).hex() if kernel.seccomp else "",
    }


def environment(scratch: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **ONE_THREAD,
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch)),
        "USER": "sandbox",
        "TZ": "UTC",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "MALLOC_ARENA_MAX": "1",  # or each thread reserves 64 MB of the address space
    }


def package_folders() -> list[Path]:
    """Where libraries are installed. Editable installs point into a project, so they are left out."""
    folders = (Path(entry) for entry in sys.path)
    return [path.resolve() for path in folders if path.name in ("site-packages", "dist-packages")]


def standard_library() -> Path:
    return Path(sysconfig.get_path("stdlib"))


def _readable() -> list[Path]:
    shared_libraries = Path(sys.base_exec_prefix, "lib")
    paths = [*package_folders(), standard_library(), shared_libraries, *map(Path, _SYSTEM_PATHS)]
    return [path for path in paths if path.exists()]
