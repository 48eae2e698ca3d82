"""Whether each row can be answered, from which readings, and with how much doubt. docs/faults.md has the reasons."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.clock import Clock
from deq_rul.monitoring.copies import copies_for
from deq_rul.monitoring.cross_check import CrossCheck, Examined, packed, unpacked
from deq_rul.monitoring.findings import Findings, listed
from deq_rul.monitoring.stages_of_life import StageRange
from deq_rul.monitoring.usable import TOO_SPARSE, Usable, usable_rows
from deq_rul.storage import Record

RECENT_SHARE = 0.24  # of the horizon, over which `missing` is counted: 30 cycles for C-MAPSS
SILENT_STEPS = 3  # a longer wait since the last usable reading gets a note
OLD = 1.5  # times the oldest age in training: an older unit gets a note
TOO_OLD = 4  # likewise: an older unit gets no answer
ODD_PACE = 1.4  # rows this many times closer or further apart than in training may be in another unit of time
TOO_DENSE = 4  # no interval can hold a remaining life both in training's unit and in one this many times longer

# Each doubt is a factor on the scale of the error. They are about the least with which 95% intervals held under
# the faults of `corruptions.py`, out of fold on training units.
MOST_DOUBT = 12.0  # which widens nearly any interval to the whole horizon
SILENCE_DOUBT = 0.5  # added for each horizon without a reading
DISAGREEMENT_DOUBT = 1.5  # added as a sensor's score nears the alarm
ASIDE_DOUBT = 0.25  # added for each sensor set aside
UNEXPLAINED_DOUBT = 5.0  # added for each z-score of a departure that could be wear
FALL_DOUBT = 2.0  # added as a fall in wear nears a renewal
RENEWAL_DOUBT = 1.5
EXCESS_DOUBT = 1.0  # added as wear nears the most that training showed at that age
PACE_DOUBT = 3.0


class Checked(NamedTuple):
    """The readings that can be used, and an entry in each array for every row that was asked about."""

    readings: Readings
    anchors: np.ndarray  # the row of `readings` to estimate from
    elapsed: np.ndarray  # time from the anchor to the moment asked about
    doubt: np.ndarray  # a factor on the distribution's scale, 1 or more
    status: np.ndarray  # OK, or why there is no answer
    missing: np.ndarray  # the share of recent information that was missing or set aside
    notes: np.ndarray  # what was set aside and why, or ""


class Monitor(Record):
    clock: Clock
    cross_check: CrossCheck
    stage_range: StageRange | None = None  # what drift is measured against

    @classmethod
    def fit(cls, lives: Lives, featuriser: Featuriser) -> Self:
        if not featuriser.preprocessor.masking:
            return cls.of(featuriser)
        usable = usable_rows(lives, featuriser, lives.last_rows)
        cross_check, residuals = CrossCheck.fit(usable.lives, usable.scored, featuriser)
        stage_range = StageRange.fit(usable.lives, residuals, cross_check.agreement)
        return cls(clock=Clock.fit(lives), cross_check=cross_check, stage_range=stage_range)

    @classmethod
    def of(cls, featuriser: Featuriser) -> Self:
        """From the fitted features alone, which do not say how sensors move together or how rows were spaced."""
        return cls(clock=Clock(covers=featuriser.step), cross_check=CrossCheck.unknown(featuriser))

    def sensor_names(self, featuriser: Featuriser) -> list[str]:
        """Of the sensors that check each other."""
        return [featuriser.preprocessor.columns[column] for column in self.cross_check.columns.tolist()]

    def check(self, lives: Lives, featuriser: Featuriser, rows: np.ndarray, waited: np.ndarray) -> Checked:
        """At ascending `rows`, each asked about `waited` later."""
        findings = Findings(len(rows))
        usable = usable_rows(lives, featuriser, rows)
        elapsed = lives.age[rows] + waited - usable.lives.age[usable.anchors]
        off_scale = packed(usable.scored.off_scale.take(self.cross_check.columns, 1))
        examined = self.cross_check.examine(usable.lives, usable.scored, usable.anchors, off_scale, featuriser.horizon)

        self._judge_rows(findings, usable, elapsed, featuriser)
        self._judge_sensors(findings, usable, examined, off_scale, featuriser)
        undated = self._judge_life(findings, usable, examined, self.clock.pace(lives, rows), featuriser)
        readings, anchors = self._readings(usable, examined, undated, featuriser)
        missing = self.clock.missing(
            readings, anchors, elapsed, featuriser.health.worth, RECENT_SHARE * featuriser.horizon
        )
        doubt = np.minimum(findings.doubt, MOST_DOUBT)
        return Checked(readings, anchors, elapsed, doubt, findings.status, missing, findings.notes)

    def _judge_rows(self, findings: Findings, usable: Usable, elapsed: np.ndarray, featuriser: Featuriser) -> None:
        """What follows from the rows that could not be used."""
        findings.withhold(usable.strange_regime, "unknown operating regime")
        findings.note(
            usable.odd_conditions & ~usable.strange_regime, "latest row set aside: unknown operating conditions"
        )
        findings.widen(1 + SILENCE_DOUBT * elapsed / featuriser.horizon)
        silent = elapsed > SILENT_STEPS * self.clock.covers
        findings.note(silent, "no usable reading for a time of {:.4g}".format, elapsed)
        findings.widen(usable.jumped * MOST_DOUBT)
        findings.note(usable.jumped, "the latest readings jumped together: a glitch, a sudden fault or a renewal")

    def _judge_sensors(
        self, findings: Findings, usable: Usable, examined: Examined, off_scale: np.ndarray, featuriser: Featuriser
    ) -> None:
        columns = self.cross_check.columns
        names = partial(listed, self.sensor_names(featuriser))
        findings.widen(1 + DISAGREEMENT_DOUBT * self.cross_check.agreement.limit.suspicion(examined.disagreement))
        stuck = packed(usable.scored.stuck.take(columns, 1))
        findings.note(stuck > 0, lambda bits: f"{names(bits)} set aside: stuck", stuck)

        aside = examined.aside
        if aside.any():
            worth = np.zeros(len(featuriser.preprocessor.columns))
            worth[featuriser.kept] = featuriser.health.worth
            is_aside = unpacked(aside, len(columns))
            too_few = featuriser.present - is_aside @ worth[columns] < TOO_SPARSE * featuriser.present
            never_in_range = usable.never_read(columns, off_scale) & packed(worth[None, columns] > 0)
            findings.withhold(
                (off_scale > 0) & (too_few | (never_in_range > 0)),
                lambda bits: f"outside the training range: {names(bits)} (other units, or a faulty sensor?)",
                off_scale,
            )
            findings.withhold(
                too_few | (examined.suspects > 0),
                lambda bits: f"sensors disagree in a way that training never saw: {names(bits)}",
                aside | examined.suspects,
            )
            findings.note(off_scale > 0, lambda bits: f"{names(bits)} set aside: outside the training range", off_scale)
            strayed = aside & ~off_scale
            findings.note(strayed > 0, lambda bits: f"{names(bits)} set aside: at odds with the other sensors", strayed)
            findings.widen(1 + ASIDE_DOUBT * is_aside.sum(1) + UNEXPLAINED_DOUBT * examined.unexplained)
            findings.note(UNEXPLAINED_DOUBT * examined.unexplained > 1, "the interval allows for that being real wear")

    def _judge_life(
        self, findings: Findings, usable: Usable, examined: Examined, pace: np.ndarray, featuriser: Featuriser
    ) -> np.ndarray:
        """What follows from the life's start, age and wear. Returns the rows whose age is not to be trusted."""
        wear = self.cross_check.wear
        lives = usable.lives
        life = lives.owner_of(usable.anchors)
        young = lives.age[usable.anchors] + usable.blank_for <= featuriser.settings.baseline * featuriser.time_scale
        findings.withhold(usable.unread & ~(young & lives.age_known[life]), "no recent readings are usable")
        findings.note(usable.unread, "no usable reading yet: taken to be as new")

        renewed = examined.begun > lives.starts[life]
        age = lives.age[usable.anchors] - np.where(renewed, lives.age[examined.begun] - featuriser.step, 0)
        findings.widen(np.where(renewed, RENEWAL_DOUBT, 1 + FALL_DOUBT * wear.fall.suspicion(examined.fall)))
        findings.note(
            renewed, lambda row: f"looks renewed at {lives.time[row]}: earlier rows set aside", examined.begun
        )
        findings.note(examined.first > examined.begun, "first rows set aside: unlike those after them")

        oldest = featuriser.preprocessor.oldest
        findings.withhold(age > TOO_OLD * oldest, f"far older than any training unit (the oldest reached {oldest:g})")
        findings.note(age > OLD * oldest, f"older than any training unit (the oldest reached {oldest:g})")
        findings.widen(age / oldest)
        findings.withhold(examined.level < wear.floor, "less worn than the units that training saw")

        dated = lives.age_known[life] | renewed
        excess = wear.excess_at(age, examined.level) * dated
        undated = excess > wear.excess.alarm
        findings.widen(1 + EXCESS_DOUBT * wear.excess.suspicion(excess))
        findings.note(undated, "too worn for its age, which is set aside")

        odd_pace = (pace > ODD_PACE) | (pace < 1 / ODD_PACE)
        if odd_pace.any():
            # The rows may just be sparser or denser. That is settled if, a usual step apart, they would make no sense.
            settled = (age / pace > OLD * oldest) | (
                wear.excess_at(age / pace, examined.level) * dated > wear.excess.alarm
            )
            odd_pace &= ~settled | undated
            findings.withhold(
                odd_pace & (pace < 1 / TOO_DENSE), "rows are far closer than in training: is time in another unit?"
            )
            findings.note(odd_pace, "rows are not spaced as in training: the interval allows for another unit of time")
            findings.widen(odd_pace * PACE_DOUBT)
        return undated

    def _readings(
        self, usable: Usable, examined: Examined, undated: np.ndarray, featuriser: Featuriser
    ) -> tuple[Readings, np.ndarray]:
        """What the estimators are shown, and each anchor's place in it."""
        lives = usable.lives
        z = usable.z
        regime = usable.scored.regime
        anchors = usable.anchors
        origins = lives.starts[lives.owner_of(anchors)]
        firsts = np.maximum(examined.first, usable.firsts)
        if not ((firsts > origins) | (examined.aside > 0) | undated).any():
            return Readings(lives, z, regime), anchors

        renewed = examined.begun > origins
        copies = copies_for(lives, firsts, anchors, 4 * examined.aside + 2 * renewed + undated)
        examples = copies.examples
        lengths = copies.lives.lengths
        aside = np.zeros((len(examples), len(featuriser.preprocessor.columns)), bool)
        aside[:, self.cross_check.columns] = unpacked(examined.aside[examples], len(self.cross_check.columns))
        z = z[copies.sources]
        z[np.repeat(aside[:, featuriser.kept], lengths, 0)] = np.nan
        earlier_life = renewed[examples] * (copies.lives.entries - featuriser.step)
        read = replace(
            copies.lives,
            age=copies.lives.age - np.repeat(earlier_life, lengths),
            age_known=(copies.lives.age_known | renewed[examples]) & ~undated[examples],
        )
        return Readings(read, z, regime[copies.sources]), copies.rows
