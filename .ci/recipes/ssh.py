"""Real ssh between processes of one isolated network."""

import subprocess
from pathlib import Path

KEY = Path("/root/.ssh/id_ed25519")
# It serves SERVER_ADDRESS, with a host key of its own in DISK.
SSHD = """
    ssh-keygen -q -t ed25519 -N '' -f "$DISK/host-key"
    /usr/sbin/sshd -D -e -f /dev/null -h "$DISK/host-key" -o "ListenAddress=$SERVER_ADDRESS" -o PidFile=none \\
        -o UsePAM=yes -o "SetEnv=PATH=$PATH"
"""


def allow_root() -> None:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY], check=True)
    KEY.with_name("authorized_keys").write_text(KEY.with_suffix(".pub").read_text())
    Path("/etc/pam.d/sshd").write_text("account required pam_permit.so\nsession required pam_permit.so\n")
