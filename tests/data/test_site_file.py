import pytest

from bbrnet import InputError
from bbrnet.data.site_file import read_site_file


@pytest.mark.parametrize(
    "text",
    [
        'name = "x"\n[labels]\nlv = 1\nla = [2, 3]',
        '\ufeffName = " x "\r\n[Labels]\r\nbackground = 0\r\nLV = "1"  # cavity\r\nla = "2, 3"\r\n',
        'name = "x"\nscanner = "GE"\nlabels = {1 = "lv", 2 = "la", 3 = "la"}',
        'name = "x"\n[labels]\nlv = 1.0\nla = ["2", 3]',
    ],
)
def test_ways_of_typing_one_site_file_agree(tmp_path, text):
    (tmp_path / "Site.TOML").write_bytes(text.encode())
    declared = read_site_file(tmp_path)
    assert (declared.name, declared.legend.names) == ("x", {1: "lv", 2: "la", 3: "la"})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[label]\nlv = 1", "Did you mean labels"),
        (b"lv = 1", r"no \[labels\]"),
        (b"[labels]\nleft ventricle = 1", "line 2"),
        (b"[labels]\nlesion = #ff0000", "quotes"),
        (b"[labels]\nlv = 1\nla = 1", "both have the value 1"),
        (b"[labels]\nlv = 0\nla = 1", "background"),
        (b"[labels]\nlv = 1.5", "whole number"),
        (b"[labels]\nlv = true", "whole number"),
        (b'[labels]\nlv = 1\nname = "x"', r"above \[labels\]"),
        (b'stacks = "cine"', "clips"),
        ("[labels]\nlv = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_site_file_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "site.toml").write_bytes(data)
    with pytest.raises(InputError, match=rf"site\.toml.*{cause}"):
        read_site_file(tmp_path)
