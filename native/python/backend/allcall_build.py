"""The build backend: maturin's, after it has built the console's page and written the third-party notices.

An sdist holds both ready-made, so a wheel can be built from it without Node.js.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None

PROJECT = Path(__file__).resolve().parents[1]
CHECKOUT = PROJECT.parent.parent
IS_SDIST = (PROJECT / "PKG-INFO").exists()
NOTICES = "THIRD-PARTY-NOTICES.txt"
PAGE_IN_SDIST = PROJECT / "console"

# maturin would warn that pyproject.toml names another backend.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    page = _page(config_settings)
    if page:
        os.environ["EMBED_CONSOLE"] = str(page)
    _write_notices(_maturin_flags(config_settings).target, page)
    # maturin would copy the notices in `metadata_directory`, which were written before the page was built.
    return maturin.build_wheel(wheel_directory, config_settings)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    """The command then reads the page from the checkout, as it does after `cargo build`."""
    _write_notices(_maturin_flags(config_settings).target, None)
    return maturin.build_editable(wheel_directory, config_settings, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    page = _page(config_settings)
    _write_notices("all", page)
    if page is None or page == PAGE_IN_SDIST:
        return maturin.build_sdist(sdist_directory, config_settings)
    shutil.rmtree(PAGE_IN_SDIST, ignore_errors=True)
    shutil.copytree(page, PAGE_IN_SDIST)
    try:
        return maturin.build_sdist(sdist_directory, config_settings)
    finally:
        shutil.rmtree(PAGE_IN_SDIST)


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    _write_notices(_maturin_flags(config_settings).target, None)
    return maturin.prepare_metadata_for_build_wheel(metadata_directory, config_settings)


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


def _page(config_settings: Settings) -> Path | None:
    """The folder of the built page, or None where the tools that build it cannot be had."""
    if given := os.environ.get("EMBED_CONSOLE"):
        return Path(given)
    if IS_SDIST:
        return PAGE_IN_SDIST if PAGE_IN_SDIST.is_dir() else None
    bash = _bash()
    if bash and subprocess.call([bash, "tests/tools", "console"], cwd=CHECKOUT, stdout=subprocess.DEVNULL) == 0:
        flags = ["--dev"] if _maturin_flags(config_settings).profile == "dev" else []
        subprocess.check_call([bash, "wasm/scripts/build-console", *flags], cwd=CHECKOUT)
        return CHECKOUT / "wasm/console/dist"
    print(
        "warning: leaving out the page of `allcall ui`, which takes bash, Node.js and Rust's wasm32 target to build",
        file=sys.stderr,
    )
    return None


def _bash() -> str | None:
    if os.name != "nt":
        return shutil.which("bash")
    # The bash on PATH may be WSL's, which sees another system. Git for Windows has its own.
    folders = Path(shutil.which("git") or "").parents
    return next((str(bash) for folder in folders if (bash := folder / "bin/bash.exe").is_file()), None)


def _maturin_flags(config_settings: Settings) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile")
    parser.add_argument("--target")
    return parser.parse_known_args(maturin.get_maturin_pep517_args(config_settings))[0]


def _write_notices(target: str | None, page: Path | None) -> None:
    if IS_SDIST:
        return
    if not shutil.which("cargo"):
        sys.exit("error: building allcall takes Rust, and cargo is not on PATH; see https://rustup.rs")
    # This is maturin's own name for two targets.
    if target == "universal2-apple-darwin":
        target = "all"
    tool = ["cargo", "run", "--quiet", "--locked", "--package=allcall-notices", "--"]
    flags = ["--package=allcall-python", *([f"--target={target}"] if target else [])]
    text = subprocess.check_output([*tool, "crates", "the extension module", *flags], cwd=CHECKOUT)
    if page and (page / NOTICES).exists():
        text += (page / NOTICES).read_bytes()
    (PROJECT / NOTICES).write_bytes(text)
