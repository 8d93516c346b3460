"""Builds every device program ahead of its use, for a machine that has no compiler.

The build of a wheel does this for every ABI. In a checkout, this fills harness/runner/prebuilt:

  python -m harness.runner.prebuild linux-x86_64
"""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.errors import HarnessError
from harness.runner.build import ABIS, PREBUILT, build
from harness.runner.products import PRODUCTS


def prebuild(folder: Path, abis: Sequence[str] = ABIS) -> None:
    """Copies each build into `folder`, in the layout of PREBUILT."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = [pool.submit(build, product, abi) for product in PRODUCTS for abi in abis]
        for each in builds:
            built = each.result()
            copy = folder / built.parent.name / built.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(built, copy)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("abis", nargs="*", metavar="ABI", help=f"by default {', '.join(ABIS)}")
    abis = parser.parse_args().abis or ABIS
    # Builds of earlier sources would never be used again.
    shutil.rmtree(PREBUILT, ignore_errors=True)
    try:
        prebuild(PREBUILT, abis)
    except HarnessError as error:
        print(f"harness: {error}", file=sys.stderr)
        return error.exit_code
    print(PREBUILT)
    return 0


if __name__ == "__main__":
    sys.exit(main())
