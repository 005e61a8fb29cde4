"""Public data sets that can be named in place of a folder."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from codegen.toolchain import cache_folder
from host.data.sources import data_folder
from host.records.errors import InputError

TIMEOUT_S = 30


@dataclass(frozen=True)
class PublicData:
    url: str
    sha256: str


# Pete Warden's Speech Commands 0.02, under CC BY 4.0.
PUBLIC_DATA = {
    "speech_commands": PublicData(
        "https://storage.googleapis.com/download.tensorflow.org/data/speech_commands_v0.02.tar.gz",
        "af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
    )
}


def downloaded_folder(name: str) -> Path:
    folder = cache_folder() / f"{name}-{PUBLIC_DATA[name].sha256[:16]}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            scratch = folder.with_suffix(".unfinished")
            shutil.rmtree(scratch, ignore_errors=True)
            try:
                data_folder(_download(name, scratch), scratch).replace(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def _download(name: str, folder: Path) -> Path:
    """EVOBOARD_MIRROR names another place with the same file."""
    import pooch

    data = PUBLIC_DATA[name]
    place, _, file_name = data.url.rpartition("/")
    url = f"{os.environ.get('EVOBOARD_MIRROR', place).rstrip('/')}/{file_name}"
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_S, chunk_size=1 << 18)
    try:
        return Path(pooch.retrieve(url, f"sha256:{data.sha256}", file_name, folder, downloader=downloader))
    except OSError as error:
        raise InputError(f"there is no folder {name} here, and {url} could not be downloaded: {error}") from error
    except ValueError as error:
        raise InputError(f"the download of {url} has the wrong checksum, and was deleted") from error
