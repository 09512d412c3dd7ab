"""Runs a command, and prints its CPU seconds, its wall-clock seconds and its peak memory in MB.

Linux counts a parent's memory toward the peak of a child that it starts. A benchmark that has loaded
its data therefore starts commands from this small process.
"""

import os
import sys
import time

start = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"\n{usage.ru_utime + usage.ru_stime} {time.monotonic() - start} {peak_bytes / 1e6}")
sys.exit(status != 0)
