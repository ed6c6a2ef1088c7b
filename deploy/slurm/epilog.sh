#!/bin/bash
# Slurm Epilog: takes an ended job out of the files that prolog.sh wrote.
folder=${GPUEFF_HPC_JOB_MAPPING_DIR:-/run/gpueff/jobs}
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

# An epilog that fails drains the node, and monitoring is not worth that.
trap 'exit 0' EXIT
[[ $SLURM_JOB_ID =~ ^[0-9]+$ && -e $folder/details/$SLURM_JOB_ID ]] || exit

umask 022
cd "$folder" && (umask 077; : >>.lock) && exec 9>.lock && flock -w 20 9 || exit

for name in GPU-*; do
    grep -qsx "$SLURM_JOB_ID" "$name" || continue
    # Renamed into place, so that gpueff never sees a shared GPU without its other jobs.
    if grep -vx "$SLURM_JOB_ID" "$name" >.rest; then mv -f .rest "$name"; else rm -f "$name" .rest; fi
done
rm -f "details/$SLURM_JOB_ID"
