"""Installing Mesa, with the real apt, from a small signed archive in a folder."""

import hashlib
import platform
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.devices import debian, mesa
from harness.errors import RackError
from tests.parts import program

MACHINE = platform.machine()
VERSIONS = {"sid": "26.2.6-1", "trixie": "25.0.7-2", "forky": "26.1.6-1"}
RUSTICL = "usr/lib/any/libRusticlOpenCL.so.1"
DATE = "Sat, 01 Jan 2000 00:00:00 UTC"


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout


def package(archive, name, version, files, provides=()):
    """Builds it in the archive, and returns its entry in the index."""
    tree, deb = archive.parent / f"{name}-{version}", archive / f"{name}_{version}_all.deb"
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: none\n"
    control += f"Provides: {', '.join(provides)}\n" * bool(provides) + "Description: test\n"
    for path, data in {"DEBIAN/control": control.encode(), **files}.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True, mode=0o755)
        (tree / path).write_bytes(data)
    run(program("dpkg-deb"), "-Znone", "--build", tree, deb)
    digest, size = hashlib.sha256(deb.read_bytes()).hexdigest(), deb.stat().st_size
    return f"{control}Filename: {deb.name}\nSize: {size}\nSHA256: {digest}\n\n"


def publish(archive, suite, index, gpg):
    folder, name = archive / "dists" / suite, f"main/binary-{mesa.ARCHITECTURES[MACHINE]}/Packages"
    (folder / name).parent.mkdir(parents=True)
    (folder / name).write_text(index)
    line = f"{hashlib.sha256(index.encode()).hexdigest()} {len(index)} {name}"
    (folder / "Release").write_text(f"Codename: {suite}\nDate: {DATE}\nSHA256:\n {line}\n")
    run(*gpg, "--clearsign", "--output", folder / "InRelease", folder / "Release")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Debian's stand-in, and "other", a distribution that packages its keys and its address."""
    program("apt-get")
    home, archive = tmp_path_factory.mktemp("gpg"), tmp_path_factory.mktemp("debian") / "archive"
    archive.mkdir()
    gpg = [program("gpg"), "--batch", "--homedir", home]
    try:
        run(*gpg, "--passphrase=", "--quick-generate-key", "archive", "ed25519", "sign", "never")
        key = run(*gpg, "--export")
        (archive / "key.gpg").write_bytes(key)
        for suite, version in VERSIONS.items():
            files = {"version": version.encode(), RUSTICL: b"\0/usr/lib/clc/a.spv\0"}
            index = package(archive, mesa.PACKAGES[0], version, files, mesa.PACKAGES[1:])
            publish(archive, suite, index, gpg)
        template = {"usr/share/python-apt/templates/Debian.info": b"BaseURI: copy:%s\n" % archive}
        index = package(archive, "python-apt-common", "1", template)
        index += package(archive, "debian-archive-keyring", "1", {debian.KEYRING: key})
        publish(archive, "other", index, gpg)
    finally:
        run("gpgconf", "--homedir", home, "--kill", "gpg-agent")
    return archive


@pytest.fixture
def archive(published, tmp_path, monkeypatch):
    copy = shutil.copytree(published, tmp_path / "archive")
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setenv("HARNESS_DEBIAN_MIRROR", f"copy:{copy}")
    monkeypatch.setenv("HARNESS_DEBIAN_KEYRING", str(copy / "key.gpg"))
    return copy


def test_two_runs_at_once_get_one_root_which_then_works_offline(archive):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(mesa.install, ["25.0"] * 2, [MACHINE] * 2)
    assert first == second
    assert (first.folder / "version").read_text() == "25.0.7-2"
    assert (first.folder / RUSTICL).read_bytes() == b"\0usr/lib//clc/a.spv\0"
    newest = mesa.install(None, MACHINE)
    assert newest.version == "26.2.6"
    shutil.rmtree(archive / "dists")
    assert (mesa.install("25.0.7", MACHINE), mesa.install(None, MACHINE)) == (first, newest)
    with pytest.raises(RackError, match=r"cannot install Mesa 26\.1: .* Go online once"):
        mesa.install("26.1", MACHINE)


def test_a_version_that_has_left_the_archive_is_told_from_those_that_are_there(archive):
    with pytest.raises(RackError, match=r"Mesa 25\.1: .* only 26\.2\.6, 25\.0\.7, 26\.1\.6\. Give"):
        mesa.install("25.1", MACHINE)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("dists/sid/InRelease", b"Jan 2000", b"Jan 2001"),
        ("mesa-drm-shim_26.2.6-1_all.deb", b"a.spv", b"b.spv"),
    ],
)
def test_what_was_not_signed_is_not_installed(archive, file, old, new):
    signed = (archive / file).read_bytes()
    (archive / file).write_bytes(signed.replace(old, new))
    with pytest.raises(RackError, match=r"(?i)sig|hash sum"):
        mesa.install(None, MACHINE)
    assert mesa.cached_versions() == []
    (archive / file).write_bytes(signed)
    assert mesa.install(None, MACHINE).version == "26.2.6"


def test_an_installation_that_was_cut_short_is_made_again(archive, tmp_path):
    left = tmp_path / f"a cache/mesa/.26.2.6-{MACHINE}.partial"
    left.mkdir(parents=True)
    (left / "half").touch()
    assert mesa.installed("26.2", MACHINE) is None
    root = mesa.install("26.2", MACHINE).folder
    assert sorted(path.name for path in root.iterdir()) == ["usr", "version"]


def test_a_host_that_is_not_debian_learns_the_mirror_from_its_own_archive(
    archive, tmp_path, monkeypatch
):
    sources = tmp_path / "sources.list"
    sources.write_text(f"deb [signed-by={archive}/key.gpg] copy:{archive} other main\n")
    settings = f'Dir::Etc::sourcelist "{sources}";\nDir::Etc::sourceparts "/dev/null";\n'
    (tmp_path / "apt.conf").write_text(settings)
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.delenv("HARNESS_DEBIAN_MIRROR")
    assert mesa.install(None, MACHINE).version == "26.2.6"
