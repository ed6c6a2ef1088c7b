"""GPU workloads whose true work is known by counting. Needs PyTorch, torchvision and CuPy.

usage: python -m benchmarks.workloads SECONDS OUT.jsonl NAME...
It adds one line per workload: when it ran, and the model FLOP/s that it reached.
"""

from __future__ import annotations

import gc
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import torch
from torch import nn
from torch.nn import functional

_KERNELS = r"""
extern "C" __global__ void spin(long long cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}
extern "C" __global__ void poll(volatile int *flag, long long cycles) {
    long long start = clock64();
    while (*flag == 0 && clock64() - start < cycles) {}
}
extern "C" __global__ void multiply_add(float *out, int rounds) {
    float a = threadIdx.x, b = a + 1, c = a + 2, d = a + 3;
    for (int i = 0; i < rounds; i++) {
        a = a * .999f + 1; b = b * .999f + 1; c = c * .999f + 1; d = d * .999f + 1;
    }
    out[blockIdx.x * 1024 + threadIdx.x] = a + b + c + d;
}
"""


class Workload(NamedTuple):
    step: Callable[[], object]
    # Tensor-core bf16 FLOPs in a step. Other math does not count towards MFU.
    flops: float = 0.0
    # A pause after each step, as if the next batch were not ready.
    stall_seconds: float = 0.0


def kernel(name: str, blocks: int, threads: int, *arguments: object) -> Workload:
    function = cupy.RawKernel(_KERNELS, name)
    return Workload(lambda: function((blocks,), (threads,), arguments))


def repeated(count: int, action: Callable[[], object], flops: float = 0.0) -> Workload:
    def step() -> None:
        for _ in range(count):
            action()

    return Workload(step, flops * count)


def matmul(size: int, dtype: Any, count: int = 8) -> Workload:
    a, b = (torch.randn(size, size, device="cuda").to(dtype) for _ in range(2))
    return repeated(count, lambda: a @ b, 2 * size**3 if dtype == torch.bfloat16 else 0)


def stream() -> Workload:
    source, target = (torch.empty(2**30, device="cuda") for _ in range(2))
    return repeated(8, lambda: torch.add(source, 1.0, out=target))


def tiny_kernels() -> Workload:
    values = torch.randn(1024, device="cuda")
    return repeated(2000, lambda: values.mul_(1.0001))


def host_to_device() -> Workload:
    source = torch.ones(2**28, dtype=torch.uint8).pin_memory()
    target = torch.empty_like(source, device="cuda")
    return Workload(lambda: target.copy_(source))


def held_idle() -> Workload:
    kept = torch.empty(8 * 2**30, dtype=torch.uint8, device="cuda")
    return Workload(kept.numel, stall_seconds=0.1)


class Block(nn.Module):  # type: ignore[misc]
    """A transformer layer, with fused or with written-out attention."""

    def __init__(self, width: int, fused: bool) -> None:
        super().__init__()
        self.head_width, self.fused = 64 if width < 2048 else 128, fused
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Any) -> Any:
        heads = self.qkv(self.norm1(x)).view(*x.shape[:2], 3, -1, self.head_width)
        q, k, v = heads.permute(2, 0, 3, 1, 4)
        if self.fused:
            attended = functional.scaled_dot_product_attention(q, k, v)
        else:
            attended = (q @ k.transpose(-1, -2) / self.head_width**0.5).softmax(-1) @ v
        x = x + self.out(attended.transpose(1, 2).reshape(x.shape))
        return x + self.down(functional.gelu(self.up(self.norm2(x))))


def train(
    width: int, layers: int, batch: int, tokens: int, *, amp: bool = False, fused: bool = True
) -> Workload:
    """Weights are bf16, or FP32 under autocast with `amp`."""
    dtype = torch.float32 if amp else torch.bfloat16
    model = nn.Sequential(*(Block(width, fused) for _ in range(layers))).to("cuda", dtype)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    inputs = torch.randn(batch, tokens, width, device="cuda", dtype=dtype, requires_grad=True)

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16, enabled=amp):
            outputs = model(inputs)
        outputs.float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return Workload(step, 3 * layers * batch * tokens * (24 * width**2 + 4 * tokens * width))


def resnet50(batch: int) -> Workload:
    from torch.utils.flop_counter import FlopCounterMode
    from torchvision.models import resnet50 as build

    model = build().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    images = torch.randn(batch, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(images).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    with FlopCounterMode(display=False) as counter:
        step()
    return Workload(step, counter.get_total_flops())


def decode(batch: int) -> Workload:
    weights = [torch.randn(8192, 8192, device="cuda").bfloat16() / 90 for _ in range(64)]
    inputs = torch.randn(batch, 8192, device="cuda").bfloat16()

    def step() -> None:
        hidden = inputs
        for weight in weights * 4:
            hidden = functional.linear(hidden, weight)

    return Workload(step, 256 * 2 * batch * 8192**2)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "held_idle": held_idle,
    "one_sm": lambda: kernel("spin", 1, 32, cupy.int64(40_000_000)),
    "hung_poll": lambda: kernel("poll", 16, 512, cupy.zeros(1, cupy.int32), cupy.int64(10**9)),
    "few_sm_fma_30": lambda: kernel(
        "multiply_add", 30, 1024, cupy.zeros(30 * 1024, cupy.float32), cupy.int32(500_000)
    ),
    "h2d_pinned": host_to_device,
    "tiny_kernels": tiny_kernels,
    "mem_stream": stream,
    "decode_b64": lambda: decode(64),
    "resnet50_b8": lambda: resnet50(8),
    "gemm_fp32_4k": lambda: matmul(4096, torch.float32),
    "gemm_bf16": lambda: matmul(8192, torch.bfloat16),
    "train_starved_mid": lambda: train(1024, 24, 16, 1024, amp=True)._replace(stall_seconds=0.25),
    "train_unfused": lambda: train(1024, 12, 8, 2048, amp=True, fused=False),
    "train_fused": lambda: train(1024, 12, 8, 2048, amp=True),
    "train_long": lambda: train(1536, 12, 2, 8192),
    "train_mid": lambda: train(2048, 12, 8, 2048),
    "train_big": lambda: train(4096, 6, 8, 2048),
}


def run_steps(workload: Workload, seconds: float) -> tuple[int, float]:
    """Whole steps for at least that long: how many, and the time that they took."""
    start, steps = time.perf_counter(), 0
    while not steps or time.perf_counter() - start < seconds:
        workload.step()
        torch.cuda.synchronize()
        if workload.stall_seconds:
            time.sleep(workload.stall_seconds)
        steps += 1
    return steps, time.perf_counter() - start


def measure(name: str, seconds: float) -> dict[str, object]:
    workload = WORKLOADS[name]()
    for _ in range(2):
        run_steps(workload, 0)
    start = time.time()
    steps, elapsed = run_steps(workload, seconds)
    rate = workload.flops * steps / elapsed
    return {"name": name, "start": start, "end": time.time(), "steps": steps, "flops_per_s": rate}


def main() -> None:
    seconds, output, *names = sys.argv[1:]
    for name in names or WORKLOADS:
        row = measure(name, float(seconds))
        with Path(output).open("a") as file:
            print(json.dumps(row), file=file)
        gc.collect()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
