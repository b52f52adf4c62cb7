"""Makes a tarball, a .deb and a wheel of one installed tree: `packages.py FOLDER`.

It is also the build backend of `pip install`, and so uses only the standard library.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
VERSION = re.findall(r'^version = "(.*)"', (REPOSITORY / "Cargo.toml").read_text(), re.MULTILINE)[0]
NAME = f"obelia-{VERSION}"
SUMMARY = "An MPI launcher and library that replace Hydra and MPICH"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextlib.contextmanager
def installed_tree() -> Iterator[Path]:
    """A fresh installation, alone in a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, NAME)
        subprocess.run(["make", "-C", REPOSITORY, "install", f"PREFIX={tree}", "DESTDIR="], check=True)
        yield tree


def bundle_hwloc(tree: Path) -> None:
    """Copy libhwloc to where the run path of our programs leads, with its licence."""
    loaded = output_of("ldd", tree / "bin/mpiexec")
    for soname, path in re.findall(r"(libhwloc\.so\S*) => (.*) \(", loaded):
        (tree / "lib/obelia").mkdir()
        shutil.copy(path, tree / "lib/obelia" / soname)
    for licence in Path("/usr/share").glob("*/libhwloc[0-9]*/copyright"):
        shutil.copy(licence, tree / "share/doc/obelia/LICENSE-hwloc")


def make_deb(tree: Path, folder: Path) -> Path:
    """The tree goes under /usr/lib/obelia. Its programs get a suffix, as those of Debian's MPIs do."""
    root = tree.parent / "debian"
    shutil.copytree(tree, root / "usr/lib/obelia", symlinks=True)
    (root / "usr/bin").mkdir()
    for program in (tree / "bin").glob("mpi*"):
        (root / "usr/bin" / f"{program.name}.obelia").symlink_to(f"../lib/obelia/bin/{program.name}")
    for page in tree.glob("share/man/*/*"):
        name = page.name if "obelia" in page.name else f"{page.stem}.obelia{page.suffix}"
        link = root / "usr" / page.relative_to(tree).with_name(name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../../lib/obelia/{page.relative_to(tree)}")

    architecture = output_of("dpkg", "--print-architecture")
    control = (REPOSITORY / "package/debian/control").read_text()
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text(
        control.format(
            version=VERSION, architecture=architecture, glibc=platform.libc_ver()[1], summary=SUMMARY
        )
    )
    deb = folder / f"obelia_{VERSION}_{architecture}.deb"
    output_of("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, deb)
    return deb


def make_tarball(tree: Path, folder: Path) -> Path:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "root", "root"
        return member

    tarball = folder / f"{NAME}-linux-{platform.machine()}.tar.gz"
    with tarfile.open(tarball, "w:gz", compresslevel=6) as archive:
        archive.add(tree, NAME, filter=owned_by_root)
    return tarball


def content_in_wheel(path: Path) -> bytes:
    """A wheel has no links, and copies will not do: wrappers go by their names, libraries load once."""
    target = path.resolve()
    if path.is_symlink() and path.parent.name == "bin":
        return f'#!/bin/sh\nexec "$(dirname "$(readlink -f "$0")")/{target.name}" "$@"\n'.encode()
    if not path.is_symlink() or ".so" not in path.suffixes:
        return path.read_bytes()
    if path.suffix == ".so":
        return f"INPUT({target.name})\n".encode()
    with tempfile.NamedTemporaryFile() as forwarder:
        flags = f"-Wl,-soname,{path.name},-rpath,$ORIGIN,--no-as-needed"
        output_of("cc", "-shared", "-nostdlib", flags, target, "-o", forwarder.name)
        return Path(forwarder.name).read_bytes()


def make_wheel(tree: Path, folder: Path) -> Path:
    """The tree is laid over the virtual environment, where mpi4py looks first."""
    tag = f"py3-none-linux_{platform.machine()}"
    metadata = {
        "METADATA": f"Metadata-Version: 2.1\nName: obelia\nVersion: {VERSION}\nSummary: {SUMMARY}\n"
        "License: MIT OR Apache-2.0\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: obelia\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    wheel = folder / f"{NAME}-{tag}.whl"
    record = [f"{NAME}.dist-info/RECORD,,\n"]
    with zipfile.ZipFile(wheel, "w") as archive:

        def add(name: str, content: bytes, mode: int = 0o100644) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            record.append(f"{name},sha256={digest},{len(content)}\n")

        for path in sorted(filter(Path.is_file, tree.rglob("*"))):
            add(f"{NAME}.data/data/{path.relative_to(tree)}", content_in_wheel(path), path.stat().st_mode)
        for name, text in metadata.items():
            add(f"{NAME}.dist-info/{name}", text.encode())
        add(f"{NAME}.dist-info/RECORD", "".join(record).encode())
    return wheel


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with installed_tree() as tree:
        bundle_hwloc(tree)
        return make_wheel(tree, Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    archive = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    about = f"{NAME}/PKG-INFO:Metadata-Version: 2.2\nName: obelia\nVersion: {VERSION}\n"
    output_of("git", "archive", f"--prefix={NAME}/", f"--add-virtual-file={about}", "-o", archive, "HEAD")
    return archive.name


def main(folder: Path) -> None:
    os.umask(0o022)
    folder.mkdir(parents=True, exist_ok=True)
    with installed_tree() as tree:
        if shutil.which("dpkg-deb"):
            print(make_deb(tree, folder))
        bundle_hwloc(tree)
        print(make_tarball(tree, folder))
        print(make_wheel(tree, folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
