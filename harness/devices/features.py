"""The names that a case can require."""

import difflib
import re
from collections.abc import Collection
from functools import cache

from harness.errors import did_you_mean, nearest
from harness.results.cell import Api
from harness.yamlfile import quoted

_SHORT = """fp16 fp64 bf16 int8 int16 int64 storage8 storage16 images images3d image3d_writes
    image_from_buffer subgroups subgroup_vote subgroup_arithmetic subgroup_ballot
    subgroup_shuffle subgroup_shuffle_relative subgroup_clustered subgroup_quad
    subgroup_extended_types subgroup_size_control non_uniform_groups timestamps dot_product
    int64_atomics float_atomics cooperative_matrix spirv"""
SHORT = tuple(_SHORT.split())
"""The names that mean the same on every API. Each says what they stand for there."""


class UnknownFeature(ValueError):
    """No device could have a feature of this name: it is a slip, not something absent."""


def resolve(name: str, present: Collection[str] = ()) -> str:
    """The name as `Profile.features` has it, if the device has it. Raises UnknownFeature.

    Takes short names, any API's own, and "Float16Int8Features.shaderFloat16". An extension that
    is newer than our tables passes, unless it is a letter or two from one that we know.
    """
    if name in present or name in SHORT or name in known():
        return name
    for api in Api:
        alias = api.backend.feature_alias(name)
        if alias:
            return alias
    near = nearest(name, sorted(known()))
    extension = any(re.fullmatch(api.backend.extension_pattern, name, re.ASCII) for api in Api)
    if extension and not (near and _is_slip(name, near[0])):
        return name
    raise UnknownFeature(
        f"there is no feature {quoted(name)}.{did_you_mean(name, near)} "
        "Use the API's own name for an extension or feature, "
        f"or one of: {', '.join(SHORT)}."
    )


def _is_slip(name: str, near: str) -> bool:
    if re.fullmatch(rf"VK_KHR_maintenance\d+|{re.escape(near)}_?\d", name):
        return False
    blocks = difflib.SequenceMatcher(None, name.lower(), near.lower()).get_matching_blocks()
    return max(len(name), len(near)) - sum(block.size for block in blocks) <= 2


@cache
def known() -> frozenset[str]:
    return frozenset(SHORT).union(*(api.backend.feature_names() for api in Api))
