"""What a script asks of a device, under the names that a profile has."""

import re

from harness.apis.vulkan.features import SUBGROUP_OPERATIONS, float_controls
from harness.devices.features import UnknownFeature, resolve
from harness.formats.amber.model import Script
from harness.formats.files import Place
from harness.yamlfile import quoted

# The runner enables it wherever it exists.
_PROPERTIES_2 = "VK_KHR_get_physical_device_properties2"


def add_feature(name: str, place: Place, script: Script) -> None:
    """A feature, a device extension or a property."""
    group, _, member = name.partition(".")
    if group == "SubgroupSupportedStages":
        if member != "compute":
            raise place.skip(name)
        name = "subgroups"
    elif group == "SubgroupSupportedOperations":
        name = f"VK_SUBGROUP_FEATURE_{re.sub('(?=[A-Z])', '_', member).upper()}_BIT"
        if name not in SUBGROUP_OPERATIONS:
            raise place.error(f"there is no subgroup operation {quoted(member)}.")
    elif group == "FloatControlsProperties" and member in float_controls():
        name = member
    if name != _PROPERTIES_2:
        try:
            script.features.setdefault(resolve(name), place)
        except UnknownFeature as error:
            raise place.error(str(error).partition(" Use the API's")[0]) from None


def add_instance_extension(name: str, place: Place) -> None:
    if name != _PROPERTIES_2:
        raise place.skip(f"INSTANCE_EXTENSION {quoted(name)}")
