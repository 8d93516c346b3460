"""Rewrite harness/apis/vulkan/*.jsonl and the capture library's feature_sizes.h from vk.xml.

    python scripts/vulkan_tables.py /usr/share/vulkan/registry/vk.xml

Needs a registry of 1.3.241 or newer, such as that of conda-forge's libvulkan-headers.
"""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from harness.apis.vulkan.registry import structures
from harness.runner.products import CAPTURE_LIBRARY

FOLDER = Path(__file__).parent.parent / "harness/apis/vulkan"
PREFIX = "VkPhysicalDevice"
CODES = {
    "VkBool32": "?",
    "char": "s",
    "uint8_t": "B",
    "uint32_t": "I",
    "int32_t": "i",
    "uint64_t": "Q",
    "int64_t": "q",
    "VkDeviceSize": "Q",
    "size_t": "N",
    "float": "f",
    "VkExtent2D": "2I",
    "VkExtent3D": "3I",
    "VkConformanceVersion": "4B",
    "VkFlags": "I",
    "VkFlags64": "Q",
}


def of_vulkan(parent: Element, path: str) -> list[Element]:
    """Without what belongs to Vulkan SC alone."""
    return [
        element
        for element in parent.findall(path)
        if "vulkan" in element.get("api", element.get("supported", "vulkan")).split(",")
    ]


def alternatives(expression: str) -> list[list[str]]:
    """A `depends` expression as a list of ways to meet it. Its operators bind left to right."""
    tokens = re.findall(r"[\w:]+|[(),+]", expression)[::-1]

    def term() -> list[list[str]]:
        token = tokens.pop()
        return group() if token == "(" else [[token]]

    def group() -> list[list[str]]:
        ways = term()
        while tokens and (operator := tokens.pop()) != ")":
            more = term()
            ways = ways + more if operator == "," else [a + b for a in ways for b in more]
        return ways

    return group() if tokens else []


class Registry:
    def __init__(self, root: Element) -> None:
        self.types = {t.get("name") or t.findtext("name", ""): t for t in of_vulkan(root, "*/type")}
        self.numbers = {e.get("name", ""): e.get("value", "") for e in root.findall("enums/enum")}
        self.extensions = of_vulkan(root, "extensions/extension")
        self.providers: dict[str, list[str]] = {}
        for owner in of_vulkan(root, "feature") + self.extensions:
            for enum in owner.findall("require/enum[@offset]"):
                block = int(enum.get("extnumber") or owner.attrib["number"]) - 1
                value = 10**9 + 1000 * block + int(enum.attrib["offset"])
                self.numbers[enum.attrib["name"]] = str(value)
            for enum in owner.findall("require/enum[@value]"):
                self.numbers[enum.attrib["name"]] = enum.attrib["value"]
            provider = re.sub(r"^VK_\w+_VERSION", "VK_VERSION", owner.attrib["name"])
            # The structures of a provisional extension may still change.
            if owner.get("provisional") and provider != "VK_KHR_portability_subset":
                continue
            for used in owner.findall("require/type"):
                name = used.attrib["name"]
                name = self.types[name].get("alias", name) if name in self.types else name
                if provider not in self.providers.setdefault(name, []):
                    self.providers[name].append(provider)

    def members(self, name: str) -> list[str] | None:
        """Each as "name:code". None for a structure that holds a pointer."""
        members = []
        for member in of_vulkan(self.types[name], "member"):
            label, kind = member.findtext("name"), member.findtext("type", "")
            if label in ("sType", "pNext"):
                continue
            text = "".join(member.itertext())
            definition = self.types[self.types[kind].get("alias", kind)]
            code = CODES.get(kind) or CODES.get(definition.findtext("type", ""))
            code = code or ("I" if definition.get("category") == "enum" else None)
            if kind.startswith(PREFIX) and not code:
                code = kind.removeprefix(PREFIX)
            if not code or re.search(rf"\*\s*{label}", text):
                return None
            count = re.search(rf"{label}\[(\w+)\]", text)
            members.append(f"{label}:{self.numbers.get(count[1], count[1]) if count else ''}{code}")
        return members

    def structures(self, base: str, *inner: str) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for name, element in self.types.items():
            short = name.removeprefix(PREFIX)
            extends = f"{PREFIX}{base}2" in element.get("structextends", "").split(",")
            if not (extends or short in (base, *inner)) or name not in self.providers:
                continue
            if (members := self.members(name)) is None:
                continue
            stype = self.numbers[element[0].attrib["values"]] if extends else 0
            aliases = [other for other, t in self.types.items() if t.get("alias") == name]
            row = {
                "name": short,
                "stype": int(stype),
                "aliases": [alias.removeprefix(PREFIX) for alias in aliases],
                "providers": self.providers[name],
                "members": " ".join(member.removesuffix(":?") for member in members),
            }
            rows.append(row)
        return rows

    def extension_rows(self) -> list[dict[str, object]]:
        return [
            {
                "name": extension.get("name"),
                "instance": extension.get("type") == "instance",
                "promoted": extension.get("promotedto"),
                "needs": alternatives(extension.get("depends", "")),
            }
            for extension in self.extensions
        ]


def write_feature_sizes() -> None:
    lines = ["// Each feature structure's sType and size. scripts/vulkan_tables.py writes this."]
    lines.append("// clang-format off")
    for each in structures("features").values():
        if each.stype:
            lines.append(f"{{{each.stype}, {each.size()}}}, // {each.name}")
    (CAPTURE_LIBRARY.folder / "feature_sizes.h").write_text("\n".join(lines) + "\n")


def main(path: str) -> None:
    registry = Registry(ElementTree.parse(path).getroot())
    tables = {
        "features": registry.structures("Features"),
        "properties": registry.structures("Properties", "Limits", "SparseProperties"),
        "extensions": registry.extension_rows(),
    }
    for name, rows in tables.items():
        lines = [json.dumps({key: value for key, value in row.items() if value}) for row in rows]
        (FOLDER / f"{name}.jsonl").write_text("\n".join(lines) + "\n")
    write_feature_sizes()


if __name__ == "__main__":
    main(sys.argv[1])
