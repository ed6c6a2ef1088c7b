#!/bin/bash
# Slurm Prolog: tells gpueff which GPUs a job has, so that it is charged even if it runs nothing.
# Slurm gives a prolog none of your variables: to move the folder, edit it here and in the epilog.
folder=${GPUEFF_HPC_JOB_MAPPING_DIR:-/run/gpueff/jobs}
driver=${GPUEFF_PROC_ROOT:-/proc}/driver
export PATH=${GPUEFF_SLURMD_DIR:+$GPUEFF_SLURMD_DIR:}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# A prolog that fails drains the node, and monitoring is not worth that.
trap 'exit 0' EXIT
[[ -n $SLURM_JOB_GPUS && $SLURM_JOB_ID =~ ^[0-9]+$ ]] || exit

# The name of the mapping file for a File= of gres.conf: the card's UUID, then any GPU instance.
file_name() {
    [[ $1 =~ /nvidia([0-9]+)(,|$) ]] || return
    local minor=${BASH_REMATCH[1]} information uuid instance
    information=$(grep -lsE "^Device Minor:\s+$minor\$" "$driver"/nvidia/gpus/*/information)
    uuid=$(grep -osE 'GPU-[0-9a-f-]{36}' "$information") || return
    if [[ $1 =~ /nvidia-cap([0-9]+) ]]; then
        instance=$(sed -nE "s|^gpu[0-9]+/gi([0-9]+)/.*access ${BASH_REMATCH[1]}\$|\1|p" \
            "$driver/nvidia-caps/mig-minors")
        [[ -n $instance ]] || return
    fi
    echo "$uuid${instance:+.$instance}"
}

# Slurm's GPU numbers are places in its own list of device files. They are minor numbers only
# for a plain gres.conf, and NVML indexes only with AutoDetect and without MIG.
mapfile -t devices < <(timeout 20 slurmd -G ${SLURMD_NODENAME:+-N "$SLURMD_NODENAME"} 2>&1 |
    sed -nE 's/.*Gres Name=gpu .* File=([^ ]+).*/\1/p')

umask 022
# Only root may open the lock, or any user could hold up every job.
mkdir -p "$folder/details" && cd "$folder" && (umask 077; : >>.lock) && exec 9>.lock && flock -w 20 9 || exit

printf 'user=%s\naccount=%s\npartition=%s\nname=%s\n' "$SLURM_JOB_USER" "$SLURM_JOB_ACCOUNT" \
    "$SLURM_JOB_PARTITION" "${SLURM_JOB_NAME//[[:cntrl:]]/ }" >"details/$SLURM_JOB_ID"

for number in ${SLURM_JOB_GPUS//,/ }; do
    # gpueff counts a file with such a name as an unresolved device.
    name=GPU-unknown-${number//[^0-9]/}
    [[ $number =~ ^[0-9]+$ ]] && found=$(file_name "${devices[10#$number]}") && name=$found
    grep -qsx "$SLURM_JOB_ID" "$name" || echo "$SLURM_JOB_ID" >>"$name"
done
