# make, Node, ssh and Ansible run as hooks under the systemd unit's system call filters.
source .ci/background.sh
filtered=(python3 "$PWD/.ci/unit_filters.py")
unit="$PWD/deploy/tidemark.service"
cd "$scratch"

port="$(free_port)"
ssh-keygen -q -t ed25519 -N '' -f host-key
ssh-keygen -q -t ed25519 -N '' -f key
echo "[127.0.0.1]:$port $(cat host-key.pub)" >known-hosts
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
background sshd /usr/sbin/sshd -D -e -f /dev/null -h "$scratch/host-key" -o "ListenAddress=127.0.0.1:$port" \
    -o "AuthorizedKeysFile=$scratch/key.pub" -o StrictModes=no -o PidFile=none -o 'Subsystem=sftp internal-sftp'
cat >ssh-config <<END
Port $port
IdentityFile $scratch/key
UserKnownHostsFile $scratch/known-hosts
BatchMode yes
END
await ssh -F ssh-config 127.0.0.1 true
printf 'all:\n\ttouch made\n' >Makefile
echo 'require("os").networkInterfaces(); require("fs").writeFileSync("by-node", "")' >hook.js

# The filters bite: each of these two lines stops one of the programs.
for pair in 'SystemCallFilter=~@privileged make' 'MemoryDenyWriteExecute=yes node hook.js'; do
    read -ra words <<<"$pair"
    { cat "$unit" && echo "${words[0]}"; } >stricter.service
    "${filtered[@]}" stricter.service true
    if ("${filtered[@]}" stricter.service "${words[@]:1}") >/dev/null 2>&1; then
        echo "${words[1]} ran in spite of ${words[0]}"
        exit 1
    fi
done

start_cloud --boot-time 10s
cat >"$TIDEMARK_CONFIG" <<END
listen = "127.0.0.1:0"
[groups.web]
load_balancer = "web-lb"
mode = "live"
min = 3
readiness_deadline = "10h"
drain_window = "5m"
template = { image = "debian-13" }
[groups.web.hooks]
before_create = ["make"]
before_serve = ["ansible", "all", "--inventory", "127.0.0.1,", "--module-name", "copy", "--args", "src=Makefile dest=$scratch/by-ansible"]
before_remove = ["ssh", "-F", "ssh-config", "127.0.0.1", "touch", "$scratch/by-ssh"]
after_delete = ["node", "hook.js"]
END
export HOME="$scratch" LC_ALL=C.UTF-8 ANSIBLE_SSH_ARGS="-F $scratch/ssh-config" ANSIBLE_REMOTE_TMP="$scratch/remote"
background daemon "${filtered[@]}" "$unit" tidemark run "${clock[@]}"
has_joined() { tidemark events --type server_attached | grep .; }
await has_joined
tidemark retire web --yes --wait >/dev/null
await ls made by-ansible by-ssh by-node
echo "make, Ansible, ssh and Node ran as hooks"
