#!/bin/sh
# Checks a job's GPUs when it ends, and drains the node if one fails. In slurm.conf:
#   Epilog=/etc/slurm/epilog.sh
# It needs gpuferryd running on the node. A busy GPU or a missing daemon never drains anything.
PATH=$PATH:/usr/bin:/usr/local/bin
[ -n "$SLURM_JOB_GPUS" ] || exit 0

gpuferry check --gpu "$SLURM_JOB_GPUS" --when-busy skip --timeout 30s \
  --label "after-job=$SLURM_JOB_ID" >/dev/null
status=$?
if [ $status -eq 1 ] || [ $status -eq 4 ]; then
  scontrol update "NodeName=$SLURMD_NODENAME" State=DRAIN \
    "Reason=gpuferry check failed after job $SLURM_JOB_ID; see 'gpuferry runs list'"
fi
exit 0
