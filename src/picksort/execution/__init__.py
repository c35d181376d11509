"""Running per-image work: streaming, threads, Dask, resuming and watching."""
