"""These tests use the `convc` and `cmake` on PATH and the importable module: from a build directory or a wheel."""

import subprocess

import pytest


@pytest.fixture(autouse=True)
def isolate_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONVC_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def run():
    """Runs a program, asserts its exit status, and returns its stdout and stderr."""

    def run(*arguments, status=0):
        result = subprocess.run(list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert result.returncode == status, result.stdout
        return result.stdout

    return run
