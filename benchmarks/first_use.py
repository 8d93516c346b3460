"""The first use of a compile-only Adreno, from an empty cache to the verdict on one shader.

It includes apt's index, the download, unpacking and the build of the native runner. The second run
shows what is left once those are cached.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SECONDS = 60
SHADER = "#version 450\nlayout(local_size_x = 64) in;\nvoid main() {}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use the cache that is there")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "devices.yaml").write_text("devices:\n  adreno750: {compile_only: adreno750}")
        Path(folder, "empty.comp").write_text(SHADER)
        env = os.environ | ({} if quick else {"HARNESS_CACHE": f"{folder}/.cache"})
        command = [sys.executable, "-m", "harness", "run", "empty.comp", "-k", "adreno"]
        for name in ("first run", "second run"):
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
            print(f"{name}: {time.perf_counter() - started:.1f} s")
    print(f"target: under {TARGET_SECONDS} s for the first")


if __name__ == "__main__":
    main()
