"""Print the path of the native runner for an ABI.

The harness pushes the runner by itself; this is for running it by hand. On a device,
`harness-runner --probe` prints what it finds as JSON.

Example:
  adb push "$(harness runner arm64-v8a)" /data/local/tmp/
"""

import argparse
import subprocess

from harness.errors import InputError
from harness.runner.build import ABIS, build_runner, host_abi


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("abi", metavar="ABI", help=f"one of {', '.join(ABIS)}")
    parser.add_argument(
        "--probe", action="store_true", help="run it on this machine, and print what it finds"
    )


def run(args: argparse.Namespace) -> int:
    if args.probe and args.abi in set(ABIS) - {host_abi()}:
        raise InputError(
            f"this machine runs {host_abi()}. Copy the file that `harness runner {args.abi}` "
            "prints to the device, and run it there with --probe."
        )
    runner = build_runner(args.abi)
    if args.probe:
        return 1 if subprocess.run([runner, "--probe"]).returncode else 0
    print(runner)
    return 0
