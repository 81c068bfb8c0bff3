#!/bin/sh
# Drains a Slurm node while `gpuferry health` says that it is unfit, and resumes it afterwards.
# In slurm.conf, either or both of:
#   Epilog=/usr/share/gpuferry/slurm/epilog.sh               checks the GPUs after each GPU job
#   HealthCheckProgram=/usr/share/gpuferry/slurm/epilog.sh   acts on the stored checks
# Settings go in /etc/gpuferry/slurm.env; docs/clusters.md lists them.
#
# It exits with 1 only for an unfit node that it could not drain. Slurm then logs the output, and
# after an epilog drains the node itself. So a node that the cap holds back exits with 0.
#
# With --cap-reached, for NHC, it changes nothing, and exits with 0 if the cap holds this node back.

# Slurm gives these programs no PATH.
set_path() {
  PATH=/usr/local/bin:/usr/bin:/bin:/opt/slurm/bin:/usr/local/slurm/bin
  parent=$(readlink "/proc/$PPID/exe")
  case $parent in */sbin/slurmd* | */sbin/slurmstepd*) PATH=${parent%/sbin/*}/bin:$PATH ;; esac
  case $0 in /*/share/gpuferry/slurm/*) PATH=${0%/share/gpuferry/slurm/*}/bin:$PATH ;; esac
  export PATH
}

load_settings() {
  CHECK_SECONDS='' SLURM_SECONDS='' MAX_DRAINED_PERCENT='' SETTLED_FILE=/run/gpuferry-slurm-settled
  settings=${GPUFERRY_SLURM_SETTINGS:-/etc/gpuferry/slurm.env}
  set -a
  # With `command`, a syntax error there does not end this script.
  # shellcheck source=/dev/null
  [ ! -r "$settings" ] || command . "$settings"
  set +aeu
  case $CHECK_SECONDS in '' | 0* | *[!0-9]*) CHECK_SECONDS=15 ;; esac
  case $SLURM_SECONDS in '' | 0* | *[!0-9]*) SLURM_SECONDS=10 ;; esac
  MAX_DRAINED_PERCENT=${MAX_DRAINED_PERCENT%\%}
  case $MAX_DRAINED_PERCENT in [1-9] | [1-9][0-9] | 100) ;; *) MAX_DRAINED_PERCENT=20 ;; esac
  node=${SLURMD_NODENAME:-$(uname -n | cut -d . -f 1)}
}

within() {
  timeout --signal=KILL "$@" </dev/null
}

# ask_health SECONDS [OPTION...] sets line and verdict. The status alone is not trusted: the
# dynamic loader also exits with 1.
ask_health() {
  seconds=$1
  shift
  line=$(within $((seconds + 3)) gpuferry health --format=table --timeout="${seconds}s" "$@")
  case $?:$line in
    0:fit*) verdict=fit ;;
    1:unfit*) verdict=unfit ;;
    3:*) verdict=unknown ;;
    *) verdict=none ;;
  esac
}

# This asks the node's own slurmstepd processes, not slurmctld. Any error counts as another job.
no_other_job() {
  within "$SLURM_SECONDS" scontrol listpids '*' "$node" 2>&1 | awk -v job="$SLURM_JOB_ID" '
    /^PID / { next }
    /^No job steps exist/ || $2 == job { answered = 1; next }
    { others = 1 }
    END { exit !answered || others }'
}

# SLURM_JOB_GPUS holds positions in gres.conf, not GPU numbers, so the daemon picks the idle GPUs.
check_gpus() {
  set -- --refresh --label="after-job=$SLURM_JOB_ID"
  # That includes GPUs in exclusive-process mode, where a check would lock another job out.
  if no_other_job; then set -- "$@" --gpu=all; fi
  ask_health "$CHECK_SECONDS" "$@"
  [ "$verdict" != none ] || ask_health 2
}

# Sets state, such as idle+drain, and reason. `scontrol show node` would fetch every node's record.
read_node() {
  record=$(within "$SLURM_SECONDS" sinfo --all --noheader --nodes="$node" \
    --Format='StateComplete:|,Reason:') || return
  # A node has a row for each of its partitions.
  record=$(printf '%s\n' "$record" | head -n 1)
  state=${record%%|*} reason=${record#*|}
  [ "$reason" != none ] || reason=
  [ -n "$state" ] && [ "$state" != "$record" ]
}

update_node() {
  within "$SLURM_SECONDS" scontrol update "NodeName=$node" "$@"
}

# The checksum makes any edit of the reason show, and needs no file that a reinstall would lose.
reason_for() {
  sum=$(printf %s "$1" | cksum)
  printf 'gpuferry: %s [%04x]' "$1" $((${sum%% *} % 65536))
}

reason_is_ours() {
  # Slurm adds this itself during `scontrol reboot`.
  whole=${reason% : reboot issued}
  inner=${whole#gpuferry: }
  [ "$whole" = "$(reason_for "${inner% \[*}")" ]
}

# Sets room: how many more nodes may be drained for their GPUs, were this one not. A shared mistake,
# such as a wrong floor, must not close the cluster.
count_room() {
  nodes=$(within "$SLURM_SECONDS" sinfo --all --noheader --Node \
    --Format='NodeList:|,Gres:|,StateComplete:|,Reason:') || return
  room=$(printf '%s\n' "$nodes" | awk -F '|' -v node="$node" -v percent="$MAX_DRAINED_PERCENT" '
    seen[$1]++ { next }
    { all++ }
    $2 ~ /(^|,)gpu:/ { with_gpus++ }
    $1 != node && $3 ~ /drain/ && /gpuferry: / { drained++ }
    END {
      most = int((with_gpus ? with_gpus : all) * percent / 100)
      print (most ? most : 1) - drained
    }')
}

cap_reached() {
  count_room && [ "$room" -le 0 ]
}

# Slurm logs no output of a program that succeeds.
log_held_back() {
  logger -t gpuferry "not draining $node, as MAX_DRAINED_PERCENT is reached: $line" 2>/dev/null
  return 0
}

# Slurm has no lock, and starts every node's health check at once. So each counts again after its
# drain, and those over the cap step back. They do that at different times, so that not all do.
drain_within_cap() {
  count_room || return
  if [ "$room" -gt 0 ]; then
    update_node State=DRAIN "Reason=$wanted" || return
    cap_reached || return 0
    sum=$(echo "$node $$" | cksum)
    sleep "$((${sum%% *} % 3000))e-3"
    { read_node && [ "$reason" = "$(reason_for "$line")" ] && cap_reached; } || return 0
    update_node State=UNDRAIN
  fi
  log_held_back
}

drain() {
  rm -f "$SETTLED_FILE"
  read_node || return
  wanted=$(reason_for "$line")
  case $state in down* | *+fail*) return 0 ;; esac
  case $state in *+drain*)
    { reason_is_ours && [ "$reason" != "$wanted" ]; } || return 0
    update_node State=DRAIN "Reason=$wanted"
    return
    ;;
  esac
  # Such as "reboot requested", on a node that still takes jobs.
  reason_is_ours || wanted=${reason:+$reason : }$wanted
  drain_within_cap
}

resume() {
  # A fit node asks slurmctld only hourly, after a boot, and after being unfit.
  [ -z "$(find "$SETTLED_FILE" -mmin -60 2>/dev/null)" ] || return
  read_node || return
  if reason_is_ours; then
    # A pending reboot or power-down can rely on the same drain flag.
    case $state in down* | *+fail* | *+reboot* | *+power* | *+invalid*) return ;; esac
    # An epilog may have drained the node since the first answer.
    ask_health 2
    [ "$verdict" = fit ] || return
    # Unlike RESUME, this cannot bring back a node that has gone down meanwhile.
    update_node State=UNDRAIN || return
  fi
  touch "$SETTLED_FILE"
}

# A subshell, so that nothing else that ends it, such as the settings file, can drain every node.
CANNOT_DRAIN=75
main() (
  set_path
  load_settings
  if [ -n "$SLURM_JOB_ID" ]; then check_gpus; else ask_health 2; fi
  if [ "$verdict" = fit ]; then
    resume
  elif [ "$verdict" = unfit ] && ! drain; then
    printf 'gpuferry: cannot drain %s, which is %s\n' "$node" "$line"
    exit "$CANNOT_DRAIN"
  fi
)

if [ "$1" = --cap-reached ]; then
  set_path
  load_settings
  cap_reached
  exit
fi
[ -z "$SLURM_JOB_ID" ] || [ -n "$SLURM_JOB_GPUS" ] || exit 0
main
[ $? -ne "$CANNOT_DRAIN" ]
