"""Whether a sensor that left the others could be showing real wear, judged by the shape of its departure.

A recalibration is a step, and then nothing more. Wear keeps growing, or is a step towards failure that the unit
does not long survive.
"""

import numpy as np

from deq_rul.features.kernels import kernel

LOOK_BACK = 200  # readings from the last two horizons. Where those hold more, the older ones are thinned
FEWEST_READINGS = 3  # since the onset: fewer are a spike
CHANCE = 5.0  # noise variances that the best of many onsets explains by chance
CLEARLY = 4.0  # noise variances by which a step must fit better: in doubt, a departure is still growing
# An offset that no step explains may be the early part of a slow rise. It counts for no more than this, in z-scores.
MOST_OFFSET = 0.3
OFFSET_READINGS = 25  # over which it is measured
SURVIVAL = 0.16  # of the horizon: with each such span that a unit survives a step, it is e times less likely to be wear


@kernel
def _best_shapes(departure: np.ndarray) -> tuple[float, float, int]:
    """Fit a step and a ramp at every onset, to readings that run from the newest back.

    Returns the step's height, the ramp's present height, and the readings since the step. The worse fit has height 0.
    """
    count = len(departure)
    centred = departure - departure.mean()
    step_gain = step = ramp_gain = ramp = 0.0
    total = moment = 0.0  # of the readings since the onset: their sum, and their sum weighted by time since
    step_readings = 1
    for n in range(1, count):
        total += centred[n - 1]
        moment += total
        if n < FEWEST_READINGS:
            continue
        spread = n * (1 - n / count)
        if total**2 / spread > step_gain:
            step_gain = total**2 / spread
            step = total / spread
            step_readings = n
        spread = n * (n + 1) * (2 * n + 1) / 6 - (n * (n + 1) / 2) ** 2 / count
        if moment**2 / spread > ramp_gain:
            ramp_gain = moment**2 / spread
            ramp = n * moment / spread
    gain = max(step_gain, ramp_gain)
    noise = ((centred**2).sum() - gain) / count
    if gain <= CHANCE * noise + 1e-12:
        return 0.0, 0.0, 1
    shrinkage = 1 - CHANCE * noise / gain
    if step_gain > ramp_gain + CLEARLY * noise:
        return shrinkage * step, 0.0, step_readings
    return 0.0, shrinkage * ramp, 1


@kernel
def unexplained_wear(
    departures: np.ndarray,  # (rows, sensors): z-scores less what the sensors in use imply
    age: np.ndarray,
    first_rows: np.ndarray,  # of each wanted row's life
    rows: np.ndarray,
    aside: np.ndarray,  # for each wanted row, a bit for each sensor to look at
    safe_side: np.ndarray,  # (sensors,): the sign of a step away from failure, or 0 if there is none
    horizon: float,
) -> np.ndarray:
    """For each of `rows`, the largest departure, in z-scores, that could be wear."""
    largest = np.zeros(len(rows))
    readings, ages = np.empty((2, LOOK_BACK + 1))
    for i, row in enumerate(rows):
        first = first_rows[i] + np.searchsorted(age[first_rows[i] : row], age[row] - 2 * horizon)
        for c in range(departures.shape[1]):
            if not aside[i] >> c & 1:
                continue
            count = 0
            for back in range(min(row - first, LOOK_BACK) + 1):
                earlier = row - back - int(max(row - first - LOOK_BACK, 0) * (back / LOOK_BACK) ** 4)
                if not np.isnan(departures[earlier, c]):
                    readings[count] = departures[earlier, c]
                    ages[count] = age[earlier]
                    count += 1
            if count > FEWEST_READINGS:
                step, ramp, since = _best_shapes(readings[:count])
                unsurvived = np.exp((ages[since - 1] - age[row]) / (SURVIVAL * horizon))
                sudden = abs(step) * unsurvived if step * safe_side[c] <= 0 else 0.0
                offset = readings[: min(count, OFFSET_READINGS)].mean() - step
                standing = min(abs(offset), MOST_OFFSET) if offset * safe_side[c] <= 0 else 0.0
                largest[i] = max(largest[i], abs(ramp), sudden, standing)
    return largest
