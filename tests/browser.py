"""Look at a page in real Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


def drive(folder, driver):
    """Reports may run no script, so a `driver` page around one does the looking, and puts JSON in its <pre>."""
    (folder / "driver.html").write_text(driver)
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    dom = subprocess.run([*command, (folder / "driver.html").as_uri()], capture_output=True, timeout=120, check=True)
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom.stdout.decode())[1]))
