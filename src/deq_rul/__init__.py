"""Remaining useful life with calibrated intervals."""
