"""A seeded, simulated fleet: several regimes, uneven initial wear, accelerating degradation and noise."""

import numpy as np
import pandas as pd

REGIMES = np.array([[20.0, 5.0], [60.0, 15.0], [95.0, 30.0]])  # load, ambient temperature
SENSORS = ("temperature", "pressure", "vibration", "speed", "flow", "current", "torque", "voltage")
NOMINAL = np.array([640.0, 48.0, 12.0, 2400.0, 39.0, 85.0, 310.0, 400.0])
WEAR = np.array([1.0, -0.9, 1.2, 0.6, -0.8, 0.9, 0.0, 0.0])  # torque and voltage say nothing about wear
NOISE = 0.12  # against a wear of 1 at failure


def simulate(units: int, seed: int, in_service: bool = False, wear: np.ndarray = WEAR) -> pd.DataFrame:
    """Lives run to failure, or cut at a random age with their true `rul` if `in_service`."""
    rng = np.random.default_rng([seed, in_service])
    initial = rng.uniform(0, 0.3, units)
    lives = np.rint(230 * (1 - initial) * rng.lognormal(0, 0.17, units)).astype(int)
    shown = np.maximum(lives * rng.uniform(0.2, 0.97, units), 1).astype(int) if in_service else lives
    unit = np.repeat(np.arange(units), shown)
    cycle = np.arange(len(unit)) - np.repeat(np.cumsum(shown) - shown, shown) + 1
    acceleration = rng.uniform(3.5, 5, units)[unit]
    used = np.expm1(acceleration * cycle / lives[unit]) / np.expm1(acceleration)
    damage = initial[unit] + (rng.normal(1, 0.03, units) - initial)[unit] * used
    regime = rng.integers(len(REGIMES), size=len(unit))
    response = damage[:, None] * wear * (0.8 + 0.2 * regime[:, None]) + rng.normal(0, NOISE, (len(unit), len(wear)))
    readings = NOMINAL * (1 + 0.25 * regime[:, None] + 0.005 * response)
    conditions = REGIMES[regime] + rng.normal(0, 0.05, (len(unit), 2))
    frame = pd.DataFrame(np.hstack([conditions, readings]).round(4), columns=["load", "ambient", *SENSORS])
    frame.insert(0, "unit", np.char.add("sim-", (np.arange(units) + 1).astype(str))[unit])
    frame.insert(1, "cycle", cycle)
    return frame.assign(rul=lives[unit] - cycle) if in_service else frame
