"""Fetches the demo model's files, with progress and checksums."""

import hashlib
import os
import urllib.request
from pathlib import Path

from tqdm import tqdm

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHA256 = {
    "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
    "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
}


class DownloadError(Exception):
    """A file could not be fetched, or is not the file that was expected."""


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(url: str, path: Path, sha256: str) -> None:
    """Leaves the expected bytes at `path`, or leaves `path` as it was."""
    if path.exists() and sha256_of(path) == sha256:
        return
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        with urllib.request.urlopen(url, timeout=300) as reply, partial.open("wb") as file:
            size = int(reply.headers.get("Content-Length", 0)) or None
            with tqdm(desc=path.name, total=size, unit="B", unit_scale=True) as progress:
                while chunk := reply.read(1 << 20):
                    progress.update(file.write(chunk))
        found = sha256_of(partial)
        if found != sha256:
            raise DownloadError(f"{url} has SHA-256 {found}, not {sha256}")
        partial.replace(path)
    except OSError as error:
        raise DownloadError(f"cannot fetch {url}: {error}") from error
    finally:
        partial.unlink(missing_ok=True)


def fetch_model(folder: Path) -> None:
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    folder.mkdir(parents=True, exist_ok=True)
    for name, sha256 in SHA256.items():
        fetch(f"{endpoint}/{REPOSITORY}/resolve/main/{name}", folder / name, sha256)
