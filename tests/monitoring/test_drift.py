import pytest

from deq_rul.fleet.simulator import SENSORS, simulate
from deq_rul.monitoring.drift import measure_drift
from deq_rul.monitoring.monitor import Monitor


def drift_of(watch, table):
    return measure_drift(watch.monitor, watch.featuriser, watch.lives(table))


@pytest.mark.parametrize("seed", range(5))
def test_a_fleet_that_is_only_younger_or_older_has_not_drifted(watch, seed):
    whole = simulate(40, seed + 10)
    for table in (whole, whole.groupby("unit").head(10), simulate(40, seed, in_service=True)):
        drift = drift_of(watch, table)
        assert not drift.drifted
        assert "no need to refit" in drift.summary


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_shift_is_named_and_measured_in_the_sensors_unit(watch, in_service, sensor):
    shift = -0.001 * in_service[sensor].mean()
    drift = drift_of(watch, in_service.assign(**{sensor: in_service[sensor] + shift}))
    assert drift.sensors == [sensor]
    assert drift.table["shift"][0] == pytest.approx(shift, rel=0.1)
    assert f"{sensor} reads" in drift.summary


def test_a_few_faulty_units_are_not_drift(watch, in_service):
    faulty = in_service["unit"].isin([f"sim-{number}" for number in range(1, 7)])
    assert not drift_of(watch, in_service.assign(flow=in_service["flow"] * (1 + faulty))).drifted


def test_new_conditions_are_drift(watch, in_service):
    assert drift_of(watch, in_service.assign(load=40.0)).drifted


def test_what_cannot_be_measured_is_said(watch, in_service, worn):
    unlearnt = measure_drift(Monitor.of(watch.featuriser), watch.featuriser, watch.lives(in_service))
    for drift in (unlearnt, drift_of(watch, worn)):
        assert not drift.drifted
        assert "not measured" in drift.summary
