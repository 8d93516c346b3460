"""Whether the app whose libraries ran from the shell could be installed, and could load OpenCL.

The shell may load any library. An app may load one of the vendor's only if the vendor lists it as
public and, where the phone and the app's target are Android 12 or later, its manifest names it.
"""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.devices.android_text import OPENCL_LIBRARIES
from harness.devices.machine import System
from harness.results.cell import Api, Observation, Outcome, Stage
from harness.subjects.libraries import is_app
from harness.subjects.manifest import Manifest, read_manifest
from harness.subjects.version import Source, Version

_ANDROID_12 = 31
_MANIFEST = "AndroidManifest.xml"
_MOST_MANIFEST = 16 << 20


def as_in_an_app(
    seen: Observation, version: Version, system: System, api: Api | None
) -> Observation:
    """`seen` is a run of the version's libraries on Android. A failure stands as it is."""
    if seen.outcome not in (Outcome.PASS, Outcome.UNVERIFIED) or version.source.installed:
        return seen
    apps = [place for place in version.files() if is_app(place)]
    if version.source is Source.PATH and not apps:
        return seen
    manifest: Manifest | str | None = None
    if apps:
        try:
            manifest = _merged_manifest(apps)
        except ValueError as error:
            manifest = str(error)
    if isinstance(manifest, Manifest):
        why = _why_not_installed(manifest, system)
        if why:
            return _denied(seen, Outcome.UNSUPPORTED, f"the app cannot be installed here: {why}")
    if api is Api.OPENCL:
        return _with_opencl(seen, manifest, system)
    return seen


def _why_not_installed(manifest: Manifest, system: System) -> str | None:
    sdk, public = system.facts.sdk, system.public_opencl
    if sdk and sdk < manifest.min_sdk:
        return f"its minSdkVersion is {manifest.min_sdk}, and this phone's SDK is {sdk}"
    if public is None or min(sdk or _ANDROID_12, manifest.target_sdk or 1) < _ANDROID_12:
        return None
    for name in OPENCL_LIBRARIES:
        if name in manifest.required_libraries and name not in (*public.system, *public.vendor):
            return (
                f"it requires {name}, which this phone does not offer. "
                'Add android:required="false" to that <uses-native-library>'
            )
    return None


def _with_opencl(seen: Observation, manifest: Manifest | str | None, system: System) -> Observation:
    """The manifest is None where there is no app, and text says why it cannot be read."""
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
    if manifest is None:
        return replace(seen, notes=(*seen.notes, f"On this phone an app needs {element}"))
    if isinstance(manifest, str):
        return _in_doubt(seen, manifest)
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
    return Manifest(
        max(targets, default=None),
        frozenset(name for each in manifests for name in each.native_libraries),
        frozenset(name for each in manifests for name in each.required_libraries),
        max(each.min_sdk for each in manifests),
    )


def _manifest_of(apk: Path) -> Manifest:
    if apk.suffix.lower() == ".aab":
        raise ValueError("a bundle's manifest is not read. Give an APK that is built from it")
    try:
        if apk.is_dir():
            return read_manifest((apk / _MANIFEST).read_bytes())
        with zipfile.ZipFile(apk) as archive, archive.open(_MANIFEST) as file:
            return read_manifest(file.read(_MOST_MANIFEST))
    except (KeyError, FileNotFoundError):
        raise ValueError(f"{apk.name} has no {_MANIFEST}") from None
    except (ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"the manifest of {apk.name} cannot be read: {error}") from None


def _denied(seen: Observation, outcome: Outcome, message: str) -> Observation:
    """Replaces the shell's whole result, since the app would not have got that far."""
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
