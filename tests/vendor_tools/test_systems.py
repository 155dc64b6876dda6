"""`tools install` on systems that Arm's wheels do not support."""

import pytest
from click.testing import CliRunner

from vgf_adapter.cli import tools
from vgf_adapter.vendor_tools import catalogue, install, locating
from vgf_adapter.vendor_tools.catalogue import MLIR_TRANSLATE, TOSA_OPT, System, why_unsupported


@pytest.mark.parametrize(
    ("system", "tool", "reason"),
    [
        (System("Linux", "x86_64", "2.35"), MLIR_TRANSLATE, None),
        (System("Linux", "aarch64", "2.31"), TOSA_OPT, None),
        (System("macOS", "arm64", "14.7"), MLIR_TRANSLATE, None),
        (System("macOS", "arm64", "15.0"), TOSA_OPT, None),
        (System("Windows", "AMD64", ""), TOSA_OPT, None),
        (System("Linux", "x86_64", "2.4"), MLIR_TRANSLATE, "glibc 2.35 or later, and this system has glibc 2.4"),
        (System("Linux", "x86_64", ""), TOSA_OPT, "Alpine's musl"),
        (System("Linux", "riscv64", "2.39"), TOSA_OPT, "this Python runs on riscv64"),
        (System("macOS", "arm64", "14.7"), TOSA_OPT, "needs macOS 15 or later, and this is macOS 14.7"),
        (System("macOS", "x86_64", "15.1"), TOSA_OPT, "macOS on arm64 only"),
        (System("FreeBSD", "amd64", ""), TOSA_OPT, "this is FreeBSD"),
    ],
)
def test_reasons(system, tool, reason):
    found = why_unsupported(tool.wheel, system)
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(
    ("name", "library", "version"), [("Darwin", "", "14.7"), ("Linux", "glibc", "2.31"), ("Linux", "musl", "")]
)
def test_the_version_is_that_of_macos_or_of_glibc(monkeypatch, name, library, version):
    monkeypatch.setattr(catalogue.platform, "system", lambda: name)
    monkeypatch.setattr(catalogue.platform, "mac_ver", lambda: ("14.7", (), ""))
    monkeypatch.setattr(catalogue.platform, "libc_ver", lambda: (library, "2.31"))
    assert catalogue.this_system().version == version


@pytest.mark.parametrize(
    ("glibc", "cause"),
    [("2.31", "0.4.1 needs glibc 2.35 or later, and this system has glibc 2.31"), ("2.36", "your package index")],
)
def test_the_cause_is_named_and_the_other_tools_are_installed(tmp_path, monkeypatch, glibc, cause):
    """pip really runs for one wheel, with no index to ask, and fails as it does when no build fits."""
    installed = []

    def install_wheel(wheel, wanted, root):
        if wheel is MLIR_TRANSLATE.wheel:
            return install.install(wheel, wanted, root)
        installed.extend(tool.name for tool in wanted)
        return True

    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr(tools, "install_wheel", install_wheel)
    monkeypatch.setattr(locating, "user_folder", lambda: tmp_path)
    monkeypatch.setattr(install, "this_system", lambda: System("Linux", "x86_64", glibc))
    done = CliRunner().invoke(tools.install, standalone_mode=False)
    assert done.return_value == 2
    assert cause in done.output
    assert "4 of 5 tools are installed. Everything works except:\n  --decoder tools and --format mlir" in done.output
    assert installed == ["vgf_dump", "tosa-translate", "tosa-opt", "tosa_reference_model"]
