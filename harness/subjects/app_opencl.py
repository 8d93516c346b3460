"""Whether the app whose libraries ran from the shell could have loaded OpenCL itself.

The shell may load any library. An app may load one of the vendor's only if the vendor lists it as
public and, where the phone and the app's target are Android 12 or later, its manifest names it.
"""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.devices.machine import System
from harness.results.cell import Observation, Outcome, Stage
from harness.subjects.manifest import Manifest, read_manifest
from harness.subjects.version import Source, Version

_ANDROID_12 = 31
_MOST_MANIFEST = 16 << 20


def as_in_an_app(seen: Observation, version: Version, system: System) -> Observation:
    """`seen` is a run on OpenCL of an APK's or an AAR's libraries. A failure stands as it is."""
    if seen.outcome not in (Outcome.PASS, Outcome.UNVERIFIED):
        return seen
    public = system.public_opencl
    if public is None:
        return _in_doubt(seen, "the phone's public.libraries.txt cannot be read")
    if not public.system and not public.vendor:
        message = (
            "no app may load OpenCL on this phone, since public.libraries.txt does not list it. "
            'Check the API that the app falls back on, with "api"'
        )
        return _denied(seen, Outcome.UNSUPPORTED, message)
    if public.system or (system.facts.sdk or _ANDROID_12) < _ANDROID_12:
        return seen

    element = f'<uses-native-library android:name="{public.vendor[0]}" android:required="false"/>'
    if version.source is Source.AAR:
        return replace(seen, notes=(*seen.notes, f"On this phone an app needs {element}"))
    try:
        manifest = _merged_manifest(version.files())
    except ValueError as error:
        return _in_doubt(seen, str(error))
    if manifest.target_sdk is None:
        return _in_doubt(seen, "its manifest names no target SDK. Give the base APK too")
    if manifest.target_sdk < _ANDROID_12 or manifest.native_libraries & set(public.vendor):
        return seen
    message = f"the app cannot load OpenCL on this phone. Add {element} to its <application>"
    return _denied(seen, Outcome.FALLBACK, message)


def _merged_manifest(apks: Sequence[Path]) -> Manifest:
    """Of a base APK and its splits."""
    manifests = [_manifest_of(apk) for apk in apks]
    targets = [each.target_sdk for each in manifests if each.target_sdk is not None]
    libraries = frozenset(name for each in manifests for name in each.native_libraries)
    return Manifest(max(targets, default=None), libraries)


def _manifest_of(apk: Path) -> Manifest:
    try:
        with zipfile.ZipFile(apk) as archive, archive.open("AndroidManifest.xml") as file:
            return read_manifest(file.read(_MOST_MANIFEST))
    except KeyError:
        raise ValueError(f"{apk.name} has no AndroidManifest.xml") from None
    except (ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"the manifest of {apk.name} cannot be read: {error}") from None


def _denied(seen: Observation, outcome: Outcome, message: str) -> Observation:
    """Nothing that the shell earned is kept, since the app would not have got that far."""
    return Observation(
        outcome=outcome,
        stage=Stage.LOAD,
        stage_source="check",
        stages={Stage.LOAD: outcome},
        message=message,
        notes=(f"From the shell, which may load any library, the outcome is {seen.outcome}",),
        log=seen.log,
    )


def _in_doubt(seen: Observation, reason: str) -> Observation:
    if seen.outcome is not Outcome.PASS:
        return seen
    return replace(
        seen,
        outcome=Outcome.UNVERIFIED,
        stage=Stage.LOAD,
        stage_source="check",
        stages={**seen.stages, Stage.LOAD: Outcome.UNVERIFIED},
        message=f"it passed from the shell, but an app may be denied OpenCL: {reason}",
    )
