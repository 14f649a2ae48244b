"""The check of the layers fails when it should."""

import subprocess

import pytest


@pytest.mark.parametrize("path, include, allowed", [
    ("framework/pool/a.c", '"loop/loop.h"', True),
    ("framework/loop/a.c", '"pool/gate.h"', False),
    ("framework/loop/a.c", "<pool/gate.h>", False),
    ("framework/loop/a.c", '"base/../pool/gate.h"', False),
    ("framework/pool/a.c", "<bulkhead/future.h>", False),
    ("framework/http/a.c", "<bulkhead/future.h>", True),
    ("framework/http/a.c", '"pool/gate.h"', False),
    ("framework/include/bulkhead/loop.h", "<bulkhead/pool.h>", False),
    ("services/a/main.c", "<bulkhead/service.h>", True),
    ("services/a/main.c", '"base/list.h"', False),
])
def test_include(checkout, tmp_path, path, include, allowed):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include <stdio.h>\n#include {include}\n")
    checked = subprocess.run([checkout / "tools/check_layers.py", tmp_path], capture_output=True,
                             text=True)
    assert checked.returncode == (0 if allowed else 1)
    assert checked.stdout.startswith(f"{path}:2: ") != allowed
