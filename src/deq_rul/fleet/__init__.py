"""Histories in: reading, checking, the C-MAPSS source and the simulator."""
