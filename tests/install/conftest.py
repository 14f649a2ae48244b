"""These tests use an installed copy, named by BULKHEAD_PREFIX, as its users would."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def prefix():
    return Path(os.environ["BULKHEAD_PREFIX"])


@pytest.fixture
def build(prefix, tmp_path):
    """Compiles source text through pkg-config, and returns the program."""

    def compile_source(source, package="bulkhead", language="c"):
        flags = subprocess.check_output(
            ["pkg-config", "--cflags", "--libs", *package.split()],
            env={**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")},
            text=True,
        ).split()
        compiler = ["cc", "-std=c11"] if language == "c" else ["c++", "-std=c++20"]
        program = tmp_path / "program"
        subprocess.run(
            [*compiler, "-Wall", "-Wpedantic", "-Werror", "-x", language, "-", "-o", program,
             *flags, f"-Wl,-rpath,{prefix / 'lib'}"],
            input=source, text=True, check=True,
        )
        return program

    return compile_source
