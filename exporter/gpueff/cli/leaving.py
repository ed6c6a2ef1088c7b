"""The end of a command that has touched the driver."""

from __future__ import annotations

import os
import sys
from typing import NoReturn


def leave(code: int) -> NoReturn:
    """A normal exit runs the driver library's own clean-up, which waits for any call that hangs."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
