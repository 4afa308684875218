"""Runs a command under the seccomp filters that systemd makes of a unit's settings.

Usage: unit_filters.py UNIT_FILE PROGRAM [ARGUMENT...]

It covers SystemCallFilter, RestrictAddressFamilies and MemoryDenyWriteExecute, and not the unit's mounts.
"""

import ctypes
import errno
import mmap
import os
import socket
import subprocess
import sys
from pathlib import Path

ALLOW = 0x7FFF0000
EQUAL, MASKED_EQUAL = 4, 7
ADDRESS_FAMILIES = 46

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p


class Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def fail_with(number: int) -> int:
    return 0x00050000 | number


def load(default: int, action: int, rules: list[tuple[str, Comparison | None]]) -> None:
    context = ctypes.c_void_p(seccomp.seccomp_init(ctypes.c_uint32(default)))
    for name, comparison in rules:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        # Another architecture's, or newer than the library.
        if number < 0:
            continue
        pointer = None if comparison is None else ctypes.byref(comparison)
        count = int(comparison is not None)
        if seccomp.seccomp_rule_add_array(context, ctypes.c_uint32(action), number, count, pointer):
            sys.exit(f"cannot add a rule for {name}")
    if seccomp.seccomp_load(context):
        sys.exit("cannot load the filter")


def system_calls(name: str) -> set[str]:
    if not name.startswith("@"):
        return {name}
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter", name], text=True)
    members = (line.strip() for line in listing.splitlines()[1:])
    return {call for it in members if it and not it.startswith("#") for call in system_calls(it)}


def main(unit: str, command: list[str]) -> None:
    lines = Path(unit).read_text().splitlines()

    def values(key: str) -> list[str]:
        return [line.removeprefix(f"{key}=") for line in lines if line.startswith(f"{key}=")]

    allowed = system_calls("@default")
    for value in values("SystemCallFilter"):
        calls = {call for name in value.lstrip("~").split() for call in system_calls(name)}
        allowed = allowed - calls if value.startswith("~") else allowed | calls

    families = {getattr(socket, name) for it in values("RestrictAddressFamilies") for name in it.split()}
    others = set(range(ADDRESS_FAMILIES)) - families
    load(ALLOW, fail_with(errno.EAFNOSUPPORT), [("socket", Comparison(0, EQUAL, it, 0)) for it in others])

    if values("MemoryDenyWriteExecute") == ["yes"]:
        both = mmap.PROT_WRITE | mmap.PROT_EXEC
        executable = Comparison(2, MASKED_EQUAL, mmap.PROT_EXEC, mmap.PROT_EXEC)
        load(
            ALLOW,
            fail_with(errno.EPERM),
            [("mmap", Comparison(2, MASKED_EQUAL, both, both)), ("mprotect", executable), ("pkey_mprotect", executable)],
        )
    load(fail_with(errno.EPERM), ALLOW, [(name, None) for name in allowed])
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
