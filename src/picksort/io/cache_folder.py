"""Where features and partial results are kept between commands."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

FOLDER_VARIABLE = "PICKSORT_CACHE"


def cache_folder() -> Path:
    """The folder that ``PICKSORT_CACHE`` names, or else the user's own, made so that only the user can enter it.

    A named folder that exists may be shared, so it keeps its permissions: what is put in it must be private too.
    Where nothing can be written, it does not exist, and jobs go on without it.
    """
    named = os.environ.get(FOLDER_VARIABLE)
    folder = Path(named or platformdirs.user_cache_dir("picksort"))
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not named:
            folder.chmod(0o700)
    return folder
