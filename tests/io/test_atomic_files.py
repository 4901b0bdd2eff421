"""A failed write leaves the earlier result and nothing else."""

import errno
import os
from pathlib import Path

import pytest

from kws.io.files import atomic_path, write_text


def test_a_full_disk_keeps_the_earlier_file_and_names_it(tmp_path):
    def fill_disk():
        with atomic_path(path) as temporary:
            temporary.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    write_text(path := tmp_path / "new" / "scores.csv", "earlier")
    with pytest.raises(OSError, match=r"No space.*scores\.csv"):
        fill_disk()
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


def test_links_and_permissions_survive(tmp_path):
    (target := tmp_path / "target").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(target)
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_pipe_is_written_not_replaced():
    reader, writer = os.pipe()
    write_text(Path(f"/dev/fd/{writer}"), "through")
    assert os.read(reader, 99) == b"through"
    os.close(reader)
    os.close(writer)
