"""index.html and the assets that it loads."""

import zlib
from html import escape
from importlib.resources import files
from string import Template

from harness.report.site.folder import Folder

STYLES = ("theme", "base", "controls", "marks", "grid", "panel", "charts", "answers")
SCRIPTS = (
    *("dom", "words", "route", "data", "marks", "charts", "history", "pairs", "layout", "grid"),
    *("news", "cell-panel", "matrix-page", "compare-page", "device-pages", "benchmarks-page"),
    *("phones", "phone-page", "models-page", "data-page", "main"),
)
"""In the order that they run."""


def write_page(folder: Folder, title: str, description: str, index: str) -> None:
    assets = files(__package__) / "assets"

    def copied(name: str) -> str:
        content = (assets / name).read_bytes()
        folder.path(f"assets/{name}").write_bytes(content)
        return f"assets/{name}?{zlib.crc32(content):x}"

    tags = [f'<link rel="stylesheet" href="{copied(name + ".css")}">' for name in STYLES]
    tags += [f'<script defer src="{copied(name + ".js")}"></script>' for name in SCRIPTS]
    page = Template((assets / "index.html").read_text("utf-8")).substitute(
        title=escape(title), description=escape(description), index=index, assets="\n".join(tags)
    )
    folder.path("index.html").write_text(page, "utf-8", "replace")
