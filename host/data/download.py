"""Public data sets that can be named in place of a folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from codegen.toolchain import cache_folder
from host.errors import InputError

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


def downloaded_archive(name: str) -> Path:
    """EVOBOARD_MIRROR names another place with the same file."""
    import pooch

    data, folder = PUBLIC_DATA[name], cache_folder()
    place, _, file_name = data.url.rpartition("/")
    url = f"{os.environ.get('EVOBOARD_MIRROR', place).rstrip('/')}/{file_name}"
    try:
        with FileLock(folder / f"{name}.lock"):
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_S)
            return Path(pooch.retrieve(url, f"sha256:{data.sha256}", file_name, folder, downloader=downloader))
    except ValueError as error:
        raise InputError(f"the download of {url} has the wrong checksum, and was deleted") from error
    except OSError as error:
        raise InputError(f"there is no folder {name} here, and {url} could not be downloaded: {error}") from error
