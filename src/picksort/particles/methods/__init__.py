"""The EM methods, on arrays: CTF, extraction, alignment and 2D classes."""
