import hashlib
import tempfile
import unittest
from pathlib import Path

from download import DownloadError, fetch


class FetchTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source, self.target = self.folder / "source", self.folder / "target"
        self.source.write_bytes(b"weights")
        self.sha256 = hashlib.sha256(b"weights").hexdigest()

    def test_a_damaged_copy_is_replaced_and_a_sound_one_is_kept(self):
        self.target.write_bytes(b"weig")
        fetch(self.source.as_uri(), self.target, self.sha256)
        self.source.unlink()
        fetch(self.source.as_uri(), self.target, self.sha256)
        self.assertEqual(self.target.read_bytes(), b"weights")

    def test_a_wrong_checksum_leaves_no_file(self):
        with self.assertRaisesRegex(DownloadError, "has SHA-256"):
            fetch(self.source.as_uri(), self.target, "0" * 64)
        self.assertEqual(list(self.folder.iterdir()), [self.source])

    def test_a_missing_file_is_named(self):
        with self.assertRaisesRegex(DownloadError, "cannot fetch .*missing"):
            fetch((self.folder / "missing").as_uri(), self.target, self.sha256)
