"""A seccomp filter for the system calls that some or all Landlock versions do not restrict."""

import ctypes
import errno
import os
import socket

# Networking, leaving the process group, and resources that processes share without a file path.
DENIED_ISOLATION_SYSCALLS = (
    "socket io_uring_setup setsid setpgid unshare ptrace process_vm_readv process_vm_writev "
    "pidfd_open shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl "
    "mq_open mq_unlink add_key keyctl request_key memfd_create inotify_add_watch fanotify_init"
)
# Landlock restricts signals only from ABI version 6, and never restricts changes of priority.
DENIED_SIGNAL_SYSCALLS = (
    "kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo setpriority ioprio_set"
)
# These are allowed only with pid 0, which means the calling process.
SELF_ONLY_SYSCALLS = "prlimit64 sched_setaffinity sched_setparam sched_setscheduler sched_setattr"
# These select a process for the kernel to signal: F_SETOWN, F_SETOWN_EX, FIOSETOWN and SIOCSPGRP.
SET_OWNER_COMMANDS = (("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902))
# Landlock does not protect file metadata. These succeed with no effect, so that copying works.
NO_OP_SYSCALLS = (
    "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat futimesat "
    "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
)
# These are given by number, because older versions of libseccomp do not know their names.
NO_OP_SYSCALL_NUMBERS = {
    "fchmodat2": 452,
    "setxattrat": 463,
    "removexattrat": 466,
    "file_setattr": 469,
}
OPENAT2_SYSCALL_NUMBER = 437
SOCKET_TYPE_MASK = 0xF
LINUX_CAPABILITY_VERSION_3 = 0x20080522


def install_filter() -> None:
    """Apply the filter to this process and its descendants."""
    import pyseccomp as seccomp

    syscall_filter = seccomp.SyscallFilter(seccomp.ALLOW)
    deny = seccomp.ERRNO(errno.EPERM)

    def add_masked_denial(syscall: str, argument_index: int, mask: int, value: int) -> None:
        condition = seccomp.Arg(argument_index, seccomp.MASKED_EQ, mask, value)
        syscall_filter.add_rule(deny, syscall, condition)

    for syscall in (*DENIED_ISOLATION_SYSCALLS.split(), *DENIED_SIGNAL_SYSCALLS.split()):
        syscall_filter.add_rule(deny, syscall)
    for syscall in SELF_ONLY_SYSCALLS.split():
        syscall_filter.add_rule(deny, syscall, seccomp.Arg(0, seccomp.NE, 0))
    for syscall, command in SET_OWNER_COMMANDS:
        add_masked_denial(syscall, 1, 0xFFFFFFFF, command)
    # A socket from a pair of either type can send to any local socket.
    for socket_type in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        add_masked_denial("socketpair", 1, SOCKET_TYPE_MASK, socket_type)
    for name_or_number in (*NO_OP_SYSCALLS.split(), *NO_OP_SYSCALL_NUMBERS.values()):
        syscall_filter.add_rule(seccomp.ERRNO(0), name_or_number)

    # Before ABI version 3, Landlock prevents truncation only through opening a file for writing.
    syscall_filter.add_rule(deny, "truncate")
    # The flags of openat2 are in a struct, which seccomp cannot inspect.
    syscall_filter.add_rule(seccomp.ERRNO(errno.ENOSYS), OPENAT2_SYSCALL_NUMBER)
    for syscall, flags_index in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            add_masked_denial(syscall, flags_index, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC)
    syscall_filter.load()


def drop_capabilities() -> None:
    """Clear this process's capabilities, with which root could raise its resource limits."""
    header = (ctypes.c_uint32 * 2)(LINUX_CAPABILITY_VERSION_3, 0)
    empty_capability_sets = (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, empty_capability_sets):
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")
