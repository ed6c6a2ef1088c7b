"""The example prolog and epilog, with a stand-in for `slurmd -G` and for the driver's /proc."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpueff.attribution.job_mapping import Job, read_job_mapping
from tests.support import ROOT, program

UUIDS = {minor: f"GPU-{minor:08}-aaaa-bbbb-cccc-dddddddddddd" for minor in (1, 2, 12)}
CAPS = "/dev/nvidia-caps/nvidia-cap"
FILES = ["/dev/nvidia12", "/dev/nvidia1", f"/dev/nvidia2,{CAPS}354,{CAPS}355", "/dev/nvidia7"]


@pytest.fixture
def run(tmp_path, proc):
    program("flock")
    for minor, uuid in UUIDS.items():
        folder = proc.root / f"driver/nvidia/gpus/0000:{minor:02}:00.0"
        folder.mkdir(parents=True)
        (folder / "information").write_text(f"GPU UUID: \t {uuid}\nDevice Minor: \t {minor}\n")
    (proc.root / "driver/nvidia-caps").mkdir()
    minors = "gpu0/gi3/ci4/access 35\ngpu2/gi9/access 354\ngpu2/gi9/ci0/access 355\n"
    (proc.root / "driver/nvidia-caps/mig-minors").write_text(minors)
    lines = "".join(
        f"echo 'slurmd: Gres Name={name} Type=(null) Count=1 Index=0 ID=1 File={file} (null)' >&2\n"
        for file in FILES
        for name in ("shard", "gpu")
    )
    (tmp_path / "slurmd").write_text(f"#!/bin/sh\n{lines}")
    (tmp_path / "slurmd").chmod(0o755)

    def run_script(script, job, gpus="", folder=tmp_path / "jobs", **variables):
        env = {f"SLURM_JOB_{key.upper()}": value for key, value in variables.items()}
        env |= {"SLURM_JOB_ID": str(job), "SLURM_JOB_GPUS": gpus}
        env |= {"GPUEFF_HPC_JOB_MAPPING_DIR": str(folder), "GPUEFF_PROC_ROOT": str(proc.root)}
        env |= {"GPUEFF_SLURMD_DIR": str(tmp_path)}
        subprocess.run([ROOT / f"deploy/slurm/{script}.sh"], env=env, check=True, cwd=tmp_path)

    return run_script


def test_slurms_numbers_become_uuids_and_instances(run, tmp_path):
    name = '$(touch x) "a"\naccount=other'
    run("prolog", 5, "0,2", user="alice", account="vision", partition="gpu", name=name)
    run("prolog", 6, "1,3")
    run("prolog", 7)
    job = Job("5", "alice", "vision", "gpu", name.replace("\n", " "))
    assert read_job_mapping(tmp_path / "jobs") == {
        UUIDS[12]: (job,),
        f"{UUIDS[2]}.9": (job,),
        UUIDS[1]: (Job("6"),),
        "GPU-unknown-3": (Job("6"),),
    }
    for ended in (5, 6, 7):
        run("epilog", ended)
    assert sorted(path.name for path in (tmp_path / "jobs").rglob("*")) == [".lock", "details"]


def test_jobs_that_share_a_gpu_come_and_go_at_once(run, tmp_path):
    def live(job):
        run("prolog", job, "1")
        run("prolog", job, "1")
        if job % 2:
            run("epilog", job)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(live, range(1, 13)))
    left = (tmp_path / "jobs" / UUIDS[1]).read_text().split()
    assert sorted(map(int, left)) == [2, 4, 6, 8, 10, 12]


def test_a_folder_that_cannot_be_written_fails_no_job(run, tmp_path):
    for script in ("prolog", "epilog"):
        run(script, 5, "0", folder=tmp_path / "slurmd" / "jobs")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["proc", "slurmd"]
