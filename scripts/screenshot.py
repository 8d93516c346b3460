"""Takes the README's picture of the site, from the runs in a results folder.

Example:
  python scripts/screenshot.py results/samples --view differ=1
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from harness import cli


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", help="a folder of runs")
    parser.add_argument("--out", type=Path, default=Path("docs/matrix.png"))
    parser.add_argument("--view", default="", help="what follows the # in the site's address")
    parser.add_argument("--width", type=int, default=1280)
    parser.add_argument("--height", type=int, default=860, help="at most")
    parser.add_argument("--dark", action="store_true")
    args = parser.parse_args()
    if not (chromium := shutil.which("chromium")):
        parser.error("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as site, sync_playwright() as playwright:
        if status := cli.main(["report", "--source", "--results", args.results, "--out", site]):
            return status
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": args.width, "height": args.height},
            device_scale_factor=1.5,
            color_scheme="dark" if args.dark else "light",
        )
        page.goto(f"{Path(site, 'index.html').as_uri()}#{args.view}")
        page.wait_for_selector("main[aria-busy=false]")
        if trouble := page.locator("[role=alert] p").all_text_contents():
            parser.error(trouble[0])
        # The matrix and the charts draw themselves once they know their size.
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 300)))")
        height = args.height
        if not page.locator("dialog[open]").count():
            height = min(height, page.evaluate("document.body.offsetHeight"))
        page.screenshot(path=args.out, clip={"x": 0, "y": 0, "width": args.width, "height": height})
    print(args.out)
    return 0


if __name__ == "__main__":
    sys.exit(main())
