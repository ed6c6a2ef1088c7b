"""gpueff keeps a ledger of GPU-seconds: what was paid for, who held it and what it did."""

__version__ = "0.1.0"
