"""`gpueff doctor`: one read-only examination of the node, and pure checks on what it found."""
