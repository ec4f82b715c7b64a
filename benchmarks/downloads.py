"""Downloads a 2 GB model through a real hub, beside a plain copy of the same file.

.venv/bin/python -m benchmarks.downloads [--kubernetes]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.compare.servers.hub import serving

SIZE = 2 * 10**9

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), kubernetes="--kubernetes" in sys.argv) as server,
    ):
        hub, saved = server.hub, Path(folder, "saved")
        hub.api.run(f'cd "$HUB_MODEL_DIR"; head -c {SIZE} /dev/zero > model; head -c 20M model > small')
        hub.api.client.download("7/42", "small", saved)
        before, began = hub.peak_memory(), time.perf_counter()
        hub.api.client.download("7/42", "model", saved)
        downloaded = time.perf_counter()
        shutil.copy(saved, Path(folder, "copy"))
        ours, plain = downloaded - began, time.perf_counter() - downloaded
        assert saved.stat().st_size == SIZE
        print(f"{SIZE / ours / 1e6:.0f} MB/s, which takes {ours / plain:.1f} times a plain copy's time")
        print(f"the hub's peak memory grew by {(hub.peak_memory() - before) / 2**20:.1f} MiB")
        hub.api.client.delete("7/42")
