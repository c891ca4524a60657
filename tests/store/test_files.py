import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbrnet import InputError
from bbrnet.store import files
from bbrnet.store.arrays import pack, unpack
from bbrnet.store.writer import lock

JSON = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(value=JSON)
def test_a_record_reads_back_as_it_was_written(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "record.json"
    files.write_record(path, {"value": value})
    assert files.read_record(path) == {"value": value}


def test_arrays_keep_their_values_whatever_their_strides():
    arrays = {"turned": np.arange(6, dtype=np.uint8).reshape(2, 3).T, "scalar": np.array(7)}
    assert {name: array.tolist() for name, array in unpack(pack(arrays)).items()} == {
        "turned": [[0, 3], [1, 4], [2, 5]],
        "scalar": 7,
    }


def test_files_are_on_the_disk_before_the_index_that_commits_them(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: flushed.append((os.fstat(fd).st_ino, (tmp_path / "model.json").exists()))
    )
    with lock(tmp_path) as writer:
        frame = writer.frame_path(writer.add_frame(b"pixels"))
        writer.commit()
    assert {(path.stat().st_ino, False) for path in (frame, frame.parent, tmp_path / "model.json")} <= set(flushed)
    assert flushed[-1] == (tmp_path.stat().st_ino, True)


def test_a_folder_that_cannot_be_made_is_refused_with_a_remedy(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(InputError, match=r"Cannot write to .*make the folder writable"),
        lock(tmp_path / "file" / "model"),
    ):
        pass


def test_looking_for_room_leaves_nothing_behind(tmp_path):
    files.require_room(tmp_path, 1000)
    with pytest.raises(InputError, match="MB free"):
        files.require_room(tmp_path, 10**18)
    assert list(tmp_path.iterdir()) == []
