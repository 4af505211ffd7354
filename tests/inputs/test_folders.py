import zipfile

import pytest

from oboa.errors import OboaError
from oboa.inputs.folders import Folder


def test_an_archive_whose_member_ends_early_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "cut.zip", "w") as archive:
        archive.writestr("MTL.txt", "x" * 100)
        member = archive.getinfo("MTL.txt")
        member.file_size = member.compress_size = 9000
    with pytest.raises(OboaError, match=r"Cannot read .*cut\.zip"):
        Folder(str(tmp_path / "cut.zip")).read("MTL.txt")
