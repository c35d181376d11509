"""The workbench's server: each request is one workflow call. The page is in ``page/``."""
