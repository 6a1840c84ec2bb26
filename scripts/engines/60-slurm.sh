#!/usr/bin/env bash
# Starts (or with "stop", stops) a Slurm cluster of one node, on loopback only.
set -euo pipefail
. "$(dirname "$0")/env.sh"
dir="$ENG_DIR/slurm"
PATH="$PATH:/usr/sbin"

running() { is_running "$dir/$1.pid"; }
node_up() { sinfo -h -o %T | grep -qE '^(idle|mixed|allocated)$'; }
# With NoInAddrAny the daemons bind to their host name's address, so name the host "localhost".
on_loopback() { unshare --uts sh -c 'hostname localhost && exec "$@"' sh "$@" </dev/null >/dev/null; }

if [ "${1:-}" = stop ]; then
  for daemon in slurmd slurmctld munged; do stop_daemon "$dir/$daemon.pid"; done
  exit
fi

install -d -m 755 "$dir" "$dir/state" "$dir/spool"
[ -s "$dir/munge.key" ] || mungekey --create --keyfile "$dir/munge.key"
running slurmctld || cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=${ENG_SLURMCTLD_PORT:-6817}
SlurmdPort=${ENG_SLURMD_PORT:-6818}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$dir/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/${ENG_PROCTRACK:-cgroup}
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=256
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
# More than the machine has, so that tests never wait for each other's jobs.
NodeName=localhost NodeAddr=127.0.0.1 CPUs=64 RealMemory=64000
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
EOF
printf 'CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n' >"$dir/cgroup.conf"

running munged || munged --key-file "$dir/munge.key" --socket "$dir/munge.sock" \
  --pid-file "$dir/munged.pid" --log-file "$dir/munged.log" --seed-file "$dir/munged.seed"
running slurmctld || on_loopback slurmctld -c -f "$SLURM_CONF"
running slurmd || on_loopback slurmd -c -N localhost -f "$SLURM_CONF"
wait_for 30 node_up || { tail "$dir"/*.log >&2; exit 1; }
