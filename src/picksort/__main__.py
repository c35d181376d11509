"""``python -m picksort``."""

from picksort.cli import main

main()
