import pytest

from vgf_adapter.support.escaping import shell_word


@pytest.mark.parametrize(
    ("platform", "text", "expected"),
    [
        ("linux", "my net.pte", "'my net.pte'"),
        ("win32", "my net.pte", '"my net.pte"'),
        ("win32", r"C:\models\net.pte", r"C:\models\net.pte"),
        ("win32", "a&b", '"a&b"'),
        ("win32", "$(calc)", "NAME"),
        ("win32", '" & calc', "NAME"),
    ],
)
def test_a_word_suits_the_systems_shell(monkeypatch, platform, text, expected):
    monkeypatch.setattr("sys.platform", platform)
    assert shell_word(text) == expected
