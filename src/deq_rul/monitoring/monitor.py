"""Whether each row can be answered, from which readings, and with how much doubt. docs/faults.md has the reasons."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings
from deq_rul.features.screening import UNLIMITED
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring import verdicts
from deq_rul.monitoring.bits import unpacked
from deq_rul.monitoring.breaks import break_doubt, break_lengths, bridged
from deq_rul.monitoring.clock import Clock
from deq_rul.monitoring.copies import copies_for
from deq_rul.monitoring.cross_check import CrossCheck, Examined, only_ends
from deq_rul.monitoring.findings import Findings
from deq_rul.monitoring.stages_of_life import StageRange
from deq_rul.monitoring.usable import Usable, usable_rows
from deq_rul.storage import Record

RECENT_SHARE = 0.24  # of the horizon, over which `missing` is counted: 30 cycles for C-MAPSS


class Checked(NamedTuple):
    """The readings that can be used, and an entry in each array for every row that was asked about."""

    readings: Readings
    anchors: np.ndarray  # the row of `readings` to estimate from
    elapsed: np.ndarray  # time from the anchor to the moment asked about
    doubt: np.ndarray  # a factor on the distribution's scale, 1 or more
    least_risk: np.ndarray  # P(RUL <= t) is at least this times t / horizon, whatever the estimators say
    renewal_chance: np.ndarray  # that the unit has just been renewed, which the estimators cannot yet see
    status: np.ndarray  # OK, or why there is no answer
    missing: np.ndarray  # the share of recent information that was missing or set aside
    notes: np.ndarray  # what was set aside and why, or ""


class Monitor(Record):
    clock: Clock
    cross_check: CrossCheck
    stage_range: StageRange | None = None  # what drift is measured against
    last_stretch: float | None = None  # how long lives were watched, if training had only their ends

    @classmethod
    def fit(cls, lives: Lives, featuriser: Featuriser) -> Self:
        if not featuriser.preprocessor.masking:
            return cls.of(featuriser)
        usable = usable_rows(lives, featuriser, lives.last_rows)
        cross_check, residuals = CrossCheck.fit(usable.lives, usable.scored, featuriser)
        watched = (lives.ends - lives.entries).max() + featuriser.step
        return cls(
            clock=Clock.fit(lives),
            cross_check=cross_check,
            stage_range=StageRange.fit(usable.lives, residuals, cross_check.agreement),
            last_stretch=watched if only_ends(usable.lives, featuriser) else None,
        )

    @classmethod
    def of(cls, featuriser: Featuriser) -> Self:
        """From the fitted features alone, which do not say how sensors move together or how rows were spaced."""
        return cls(
            clock=Clock(covers=featuriser.step, longest_gap=UNLIMITED), cross_check=CrossCheck.unknown(featuriser)
        )

    def check(self, lives: Lives, featuriser: Featuriser, rows: np.ndarray, waited: np.ndarray) -> Checked:
        """At ascending `rows`, each asked about `waited` later."""
        wear = self.cross_check.wear
        usable = usable_rows(lives, featuriser, rows)
        examined = self.cross_check.examine(usable.lives, usable.scored, usable.anchors, featuriser.horizon)
        age = usable.lives.age[usable.anchors]
        elapsed = lives.age[rows] + waited - age
        renewed = examined.begun > usable.lives.starts[usable.life]
        earlier_lives = renewed * (usable.lives.age[examined.begun] - featuriser.step)
        if wear.renewals_seen:
            # Once the new life has a baseline, estimators that trained on such lives do better with the whole history.
            whole = renewed & (age - earlier_lives > featuriser.settings.baseline * featuriser.time_scale)
            earlier_lives[whole] = 0
            examined.first[whole] = usable.firsts[whole]
        dated = lives.age_known[usable.life] | (earlier_lives > 0)

        findings = Findings(len(rows))
        verdicts.judge_rows(findings, usable, elapsed, self.clock, featuriser)
        if self.last_stretch is not None:
            verdicts.judge_support(findings, usable, examined, wear, self.last_stretch)
        verdicts.judge_sensors(findings, usable, examined, self.cross_check, featuriser)
        verdicts.judge_unread(findings, usable, elapsed, featuriser)
        verdicts.judge_jumps(findings, usable.jumped, self._dip(usable, examined), wear)
        verdicts.judge_start(findings, usable, examined, renewed, wear)
        verdicts.judge_wear(findings, examined, renewed, wear)
        pace = self.clock.pace(lives, rows)
        undated = verdicts.judge_age(findings, age - earlier_lives, dated, examined.level, pace, wear, featuriser)

        readings, anchors = self._readings(usable, examined, earlier_lives, dated & ~undated, featuriser)
        breaks = break_lengths(readings.lives.age, readings.lives.starts, self.clock.longest_gap)
        if breaks.any():
            findings.widen(break_doubt(breaks, readings.lives, featuriser.horizon)[anchors])
            readings, places = bridged(readings, breaks, featuriser.step)
            anchors = places[anchors]
        return Checked(
            readings,
            anchors,
            elapsed,
            findings.doubt,
            findings.least_risk,
            findings.renewal_chance,
            findings.status,
            self._missing(usable, examined, elapsed, featuriser),
            findings.notes,
        )

    def _dip(self, usable: Usable, examined: Examined) -> np.ndarray:
        """How far wear fell in the last row or two, as the readings in use say or those held back as spikes."""
        dip = examined.dip.copy()
        if (jumped := usable.jumped).any():
            wear = self.cross_check.unscreened_wear(usable.jumped_z, usable.jumped_regime)
            dip[jumped] = np.fmax(dip[jumped], 2 * (examined.level[jumped] - wear))  # the jump is evidence too
        return dip

    def _missing(self, usable: Usable, examined: Examined, elapsed: np.ndarray, featuriser: Featuriser) -> np.ndarray:
        span = RECENT_SHARE * featuriser.horizon
        missing = self.clock.missing(usable.lives, usable.present, usable.anchors, elapsed, span)
        if not examined.aside.any():
            return missing
        worth = self.cross_check.worth(featuriser)
        strayed = examined.aside & ~self.cross_check.off_scale(usable.scored)  # the others are counted already
        return 1 - (1 - missing) * (1 - unpacked(strayed, len(worth)) @ worth)

    def _readings(
        self, usable: Usable, examined: Examined, earlier_lives: np.ndarray, dated: np.ndarray, featuriser: Featuriser
    ) -> tuple[Readings, np.ndarray]:
        """What the estimators are shown, and each anchor's place in it. `earlier_lives` is taken off the age."""
        lives = usable.lives
        firsts = np.maximum(examined.first, usable.firsts)
        changed = (firsts > lives.starts[usable.life]) | (examined.aside > 0) | (dated != lives.age_known[usable.life])
        if not changed.any():
            return Readings(lives, usable.z, usable.scored.regime), usable.anchors

        variants = examined.aside << 2 | (earlier_lives > 0) << 1 | dated
        copies = copies_for(lives, firsts, usable.anchors, variants)
        examples = copies.examples
        lengths = copies.lives.lengths
        aside = np.zeros((len(examples), len(featuriser.preprocessor.columns)), bool)
        aside[:, self.cross_check.columns] = unpacked(examined.aside[examples], len(self.cross_check.columns))
        z = usable.z[copies.sources]
        z[np.repeat(aside[:, featuriser.kept], lengths, 0)] = np.nan
        age = copies.lives.age - np.repeat(earlier_lives[examples], lengths)
        read = replace(copies.lives, age=age, age_known=dated[examples])
        return Readings(read, z, usable.scored.regime[copies.sources]), copies.rows
