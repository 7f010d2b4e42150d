"""The system calls that confined code may make, as a seccomp filter. Any other fails with ENOSYS."""

import errno
import struct

# Machine: its AUDIT_ARCH value, and its column in the tables.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

# Each entry is name:x86_64:aarch64, numbered as in the kernel's unistd headers.
# These touch only the process itself, or paths, which Landlock checks.
ALLOWED = """
    read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 lseek:8:62 close:3:57
    close_range:436:436 dup:32:23 dup2:33:- dup3:292:24 pipe:22:- pipe2:293:59 stat:4:- fstat:5:80 lstat:6:-
    newfstatat:262:79 statx:332:291 statfs:137:43 fstatfs:138:44 access:21:- faccessat:269:48
    faccessat2:439:439 readlink:89:- readlinkat:267:78 getdents64:217:61 getcwd:79:17 chdir:80:49
    fchdir:81:50 mkdir:83:- mkdirat:258:34 rmdir:84:- unlink:87:- unlinkat:263:35 rename:82:-
    renameat:264:38 renameat2:316:276 symlink:88:- symlinkat:266:36 mknod:133:- mknodat:259:33
    ftruncate:77:46 fsync:74:82 fdatasync:75:83 umask:95:166 brk:12:214 mmap:9:222 munmap:11:215
    mremap:25:216 mprotect:10:226 madvise:28:233 msync:26:227 futex:202:98 membarrier:324:283 rseq:334:293
    set_robust_list:273:99 sched_yield:24:124 sched_getaffinity:204:123 getcpu:309:168 exit:60:93
    exit_group:231:94 rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139 rt_sigsuspend:130:133
    rt_sigtimedwait:128:137 sigaltstack:131:132 restart_syscall:219:128 pause:34:- alarm:37:-
    getitimer:36:102 setitimer:38:103 poll:7:- ppoll:271:73 select:23:- pselect6:270:72 epoll_create1:291:20
    epoll_ctl:233:21 epoll_wait:232:- epoll_pwait:281:22 nanosleep:35:101 clock_nanosleep:230:115
    clock_gettime:228:113 clock_getres:229:114 gettimeofday:96:169 time:201:- times:100:153 getpid:39:172
    gettid:186:178 getppid:110:173 getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177
    getrlimit:97:163 getrusage:98:165 getrandom:318:278 uname:63:160 sysinfo:99:179
"""
# Landlock does not see these (or not in every ABI), and a filter cannot read a path: refused everywhere.
FILE_CHANGES = """
    truncate:76:45 link:86:- linkat:265:37 chmod:90:- fchmod:91:52 fchmodat:268:53 fchmodat2:452:452
    chown:92:- fchown:93:55 lchown:94:- fchownat:260:54 utime:132:- utimes:235:- futimesat:261:-
    utimensat:280:88 setxattr:188:5 lsetxattr:189:6 fsetxattr:190:7 removexattr:197:14 lremovexattr:198:15
    fremovexattr:199:16
"""
# These have a rule each in `build_filter`.
RULED = """
    open:2:- openat:257:56 clone:56:220 fork:57:- vfork:58:- execve:59:221 execveat:322:281 socket:41:198
    socketpair:53:199 kill:62:129 tgkill:234:131 prlimit64:302:261 prctl:157:167 fcntl:72:25 ioctl:16:29
"""

_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _KILL, _FAIL = 0x7FFF0000, 0x80000000, 0x00050000

_CLONE_THREAD = 0x10000
_O_ACCMODE, _O_TRUNC = 0o3, 0o1000
_PROT_EXEC = 4
_PR_NAMES = [15, 16]  # set and get a thread's name; others would undo the parent-death signal
_FCNTLS = [0, 1, 2, 3, 4, 1030]  # duplicate, and flags; F_SETOWN would signal another process
_IOCTLS = [0x5421, 0x5450, 0x5451]  # FIONBIO, FIONCLEX, FIOCLEX; others change a file's attributes


def build_filter(machine: str, pid: int, loads_code: bool = True) -> bytes:
    """The classic BPF program for process `pid`. The error numbers are how failures get their names."""
    # Landlock checks an open that truncates without asking to write only from ABI 3.
    safe_opens = [0, 1, 2, 3, _O_TRUNC | 1, _O_TRUNC | 2]
    rules = {
        "open": _allow_if(1, safe_opens, errno.EACCES, mask=_O_ACCMODE | _O_TRUNC),
        "openat": _allow_if(2, safe_opens, errno.EACCES, mask=_O_ACCMODE | _O_TRUNC),
        # clone3 hides its flags behind a pointer; on ENOSYS the C library uses clone.
        "clone": _allow_if(0, [_CLONE_THREAD], errno.EAGAIN, mask=_CLONE_THREAD),
        **dict.fromkeys(["fork", "vfork", "execve", "execveat"], _fail(errno.EAGAIN)),
        **dict.fromkeys(["socket", "socketpair"], _fail(errno.ENETDOWN)),
        **dict.fromkeys(["kill", "tgkill"], _allow_if(0, [pid], errno.EPERM)),
        "prlimit64": _allow_if(0, [0, pid], errno.EPERM),
        "prctl": _allow_if(0, _PR_NAMES, errno.EPERM),
        "fcntl": _allow_if(1, _FCNTLS, errno.EINVAL),
        "ioctl": _allow_if(1, _IOCTLS, errno.ENOTTY),
    }
    verdicts = dict.fromkeys(numbers(ALLOWED, machine).values(), _step(_RETURN, _ALLOW))
    verdicts |= dict.fromkeys(numbers(FILE_CHANGES, machine).values(), _fail(errno.EACCES))
    verdicts |= {number: rules[name] for name, number in numbers(RULED, machine).items()}
    if not loads_code:  # Landlock lets a process load any library that it may read
        mappings = (numbers(ALLOWED, machine)[name] for name in ("mmap", "mprotect"))
        verdicts |= dict.fromkeys(mappings, _allow_if(2, [0], errno.EPERM, mask=_PROT_EXEC))

    # A 32-bit call has other numbers, and would slip past the tables.
    program = _step(_LOAD, _ARCHITECTURE_AT) + _step(_JUMP_IF_EQUAL, ARCHITECTURES[machine][0], yes=1)
    program += _step(_RETURN, _KILL) + _step(_LOAD, _NUMBER_AT)
    for number, verdict in verdicts.items():
        program += _step(_JUMP_IF_EQUAL, number, no=len(verdict) // 8) + verdict
    return program + _fail(errno.ENOSYS)


def numbers(table: str, machine: str) -> dict[str, int]:
    column = ARCHITECTURES[machine][1]
    entries = (entry.split(":") for entry in table.split())
    return {name: int(columns[column]) for name, *columns in entries if columns[column] != "-"}


def _allow_if(argument: int, values: list[int], otherwise: int, mask: int = 0xFFFFFFFF) -> bytes:
    """Compares the low 32 bits, which are all that the kernel uses of these arguments."""
    program = _step(_LOAD, _ARGUMENTS_AT + 8 * argument) + _step(_AND, mask)
    for value in values:
        program += _step(_JUMP_IF_EQUAL, value, no=1) + _step(_RETURN, _ALLOW)
    return program + _fail(otherwise)


def _fail(code: int) -> bytes:
    return _step(_RETURN, _FAIL | code)


def _step(operation: int, operand: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("HBBI", operation, yes, no, operand)
