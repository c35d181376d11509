"""Where features and partial results are kept between commands."""

import os
from pathlib import Path

import platformdirs

FOLDER_VARIABLE = "PICKSORT_CACHE"


def cache_folder() -> Path:
    """The folder that ``PICKSORT_CACHE`` names, or else the user's own. It may not exist yet."""
    return Path(os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_dir("picksort"))
