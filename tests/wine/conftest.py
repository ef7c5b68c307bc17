import subprocess
from unittest import mock

import lab.plugin as lab_plugin
import pytest
from lab.tools import SEARCH_PATH, tool
from windows import FOLDER, Windows


@pytest.fixture(scope="session")
def wine_server():
    """Started first, or Wine's own services would inherit a plugin's pipes and keep them open."""
    options = {"env": {"PATH": SEARCH_PATH, "HOME": str(FOLDER)}, "check": True}
    options |= dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    subprocess.run([tool("wineserver"), "--persistent=60"], **options)
    subprocess.run([tool("wine"), "wineboot"], **options)
    yield
    subprocess.run([tool("wineserver"), "--kill"], **options)


@pytest.fixture(autouse=True)
def windows(lab, wine_server):
    """The lab's plugins are the Windows build."""
    windows = Windows(lab)
    with mock.patch.object(lab_plugin, "plugin_binary", lambda: windows.launcher):
        yield windows
