"""From what the checks saw to what a user is told: a wider interval, a note, or a reason for no answer.

A doubt is a factor on the scale of the error. Each is about the least with which 95% intervals covered 90% under
the faults of `corruptions.py`, out of fold on training units.
"""

from functools import partial

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.monitoring.bits import listed, packed, unpacked
from deq_rul.monitoring.clock import Clock
from deq_rul.monitoring.cross_check import CrossCheck, Examined
from deq_rul.monitoring.findings import MOST_RISK, Findings
from deq_rul.monitoring.usable import TOO_SPARSE, Usable
from deq_rul.monitoring.wear import Wear

SILENT_STEPS = 3  # a longer wait since the last usable reading gets a note
SILENCE_DOUBT = 0.5  # added for each horizon of that wait

DISAGREEMENT_DOUBT = 0.8  # added as a sensor's score nears the alarm
SUSPECTED_RISK = 0.08  # likewise. It lowers the interval's bound, but at the usual costs brings no service forward
ASIDE_DOUBT = 0.25  # added for each sensor set aside
UNEXPLAINED_RISK = 0.2  # times u (1 + u), for a departure of u z-scores that could be wear. Failure comes at about 3
NOTABLE_RISK = 0.025  # a smaller one cannot move a 95% interval

UNSEEN_RISK = 0.25  # where wear has run backwards past the alarm, or has fallen to below training's floor
FAR_PAST = 2  # times that alarm: there is no answer from here on
FAR_BELOW = 0.25  # of the wear from new to failure, below that floor: likewise

RENEWAL_CHANCE = 0.4  # as a fall in the last row or two nears the alarm. Under a half, so the median stays
FALL_DOUBT = 2.0  # added as a fall in wear nears a renewal
RENEWAL_DOUBT = 1.5
WHOLE_DOUBT = 3.0  # where the rows before a renewal are kept

OLD = 1.5  # times the oldest age in training: an older unit gets a note
TOO_OLD = 4  # likewise: an older unit gets no answer
# A young unit with much wear may be an old one whose clock was reset. Its doubt grows over one spread of excess
# wear, from this much on, and fades e times with each YOUTH of the horizon.
SOME_EXCESS = 0.5
YOUTH = 0.35
EXCESS_DOUBT = 2.2

ODD_PACE = 1.4  # rows this many times closer or further apart than in training may be in another unit of time
TOO_DENSE = 4  # no interval holds a remaining life both in training's unit and in one this many times longer
PACE_DOUBT = 4.5  # added in full where the two readings of the age are FAR_APART of the horizon apart
FAR_APART = 0.4


def _shown(time: np.generic) -> str:
    return str(np.datetime_as_string(time, "auto")) if isinstance(time, np.datetime64) else f"{time:.10g}"


def judge_rows(findings: Findings, usable: Usable, elapsed: np.ndarray, clock: Clock, featuriser: Featuriser) -> None:
    """What follows from the rows that could not be used."""
    findings.withhold(usable.strange_regime, "unknown operating regime")
    findings.note(usable.odd_conditions & ~usable.strange_regime, "latest row set aside: unknown operating conditions")
    findings.widen(1 + SILENCE_DOUBT / featuriser.horizon * elapsed)
    silent = (elapsed > SILENT_STEPS * clock.covers) & ~usable.unread
    findings.note(silent, lambda row: f"no usable reading since {_shown(usable.lives.time[row])}", usable.anchors)


def judge_jumps(findings: Findings, jumped: np.ndarray, dip: np.ndarray, wear: Wear) -> None:
    """Until three rows agree, a jump may be a glitch. The answer is for the old life, and allows for a change."""
    findings.renewal_chance = RENEWAL_CHANCE * wear.dip.suspicion(dip) ** 4
    findings.note(dip > wear.dip.alarm, "wear has just fallen: the interval allows for a renewal")
    findings.allow_for(jumped * MOST_RISK)
    findings.note(jumped, "latest readings set aside: they jumped together, which may be a sudden fault")


def judge_unread(findings: Findings, usable: Usable, elapsed: np.ndarray, featuriser: Featuriser) -> None:
    """A life with no usable row can be answered only while it is known to be young."""
    if usable.unread.any():
        age = usable.lives.age[usable.anchors] + elapsed
        young = age <= featuriser.settings.baseline * featuriser.time_scale
        as_new = young & usable.lives.age_known[usable.life]
        findings.withhold(usable.unread & ~as_new, "no recent readings are usable")
        findings.note(usable.unread & as_new, "no usable reading yet: taken to be as new")


def judge_support(findings: Findings, usable: Usable, examined: Examined, wear: Wear, last_stretch: float) -> None:
    """Training on the ends of lives alone can speak only for histories as short, of units plainly as far gone."""
    seen = f"training saw only the last {last_stretch:.4g} of each life"
    findings.withhold((examined.level < wear.floor) | (examined.aside > 0), f"{seen}, and this unit may have longer")
    longer = usable.lives.age[usable.anchors] - usable.lives.age[usable.firsts] > last_stretch
    findings.withhold(longer, f"{seen}, and this history is longer")


def judge_sensors(
    findings: Findings, usable: Usable, examined: Examined, cross_check: CrossCheck, featuriser: Featuriser
) -> None:
    columns = cross_check.columns
    names = partial(listed, cross_check.names(featuriser))
    suspicion = cross_check.agreement.limit.suspicion(examined.disagreement)
    findings.widen(1 + DISAGREEMENT_DOUBT * suspicion)
    findings.allow_for(SUSPECTED_RISK * suspicion)
    stuck = packed(usable.scored.stuck.take(columns, 1))
    findings.note(stuck > 0, lambda bits: f"{names(bits)} set aside: stuck", stuck)
    if not examined.aside.any():
        return

    worth = cross_check.worth(featuriser)
    is_aside = unpacked(examined.aside, len(columns))
    too_few = featuriser.present - is_aside @ worth < TOO_SPARSE * featuriser.present
    off_scale = cross_check.off_scale(usable.scored)
    never_in_range = off_scale & packed(worth[None] > 0)
    if never_in_range.any():
        never_in_range &= usable.never_read(columns)
    findings.withhold(
        (off_scale > 0) & (too_few | (never_in_range > 0)),
        lambda bits: f"outside the training range: {names(bits)} (other units, or a faulty sensor?)",
        off_scale,
    )
    findings.withhold(
        too_few | (examined.suspects > 0),
        lambda bits: f"sensors disagree in a way that training never saw: {names(bits)}",
        examined.aside | examined.suspects,
    )
    strayed = examined.aside & ~off_scale
    findings.note(off_scale > 0, lambda bits: f"{names(bits)} set aside: outside the training range", off_scale)
    findings.note(strayed > 0, lambda bits: f"{names(bits)} set aside: at odds with the other sensors", strayed)
    findings.widen(1 + ASIDE_DOUBT * is_aside.sum(1))
    risk = UNEXPLAINED_RISK * examined.unexplained * (1 + examined.unexplained)
    findings.allow_for(risk)
    findings.note(risk > NOTABLE_RISK, "the interval allows for that being real wear")


def judge_start(findings: Findings, usable: Usable, examined: Examined, renewed: np.ndarray, wear: Wear) -> None:
    time = usable.lives.time
    findings.widen(np.where(renewed, RENEWAL_DOUBT, 1 + FALL_DOUBT * wear.fall.suspicion(examined.fall)))
    findings.note(renewed, lambda row: f"looks renewed at {_shown(time[row])}", examined.begun)
    findings.note(renewed & (examined.first >= examined.begun), "earlier rows set aside")
    findings.widen((examined.first < examined.begun) * WHOLE_DOUBT)
    findings.note(examined.first > examined.begun, "first rows set aside: unlike those after them")


def judge_wear(findings: Findings, examined: Examined, renewed: np.ndarray, wear: Wear) -> None:
    """Wear that runs backwards may be a kind of failure that training never saw. So may a fall to better than new."""
    recovery = wear.recovery
    backwards = "wear is running backwards, as training never saw"
    is_backwards = examined.recovery > recovery.alarm
    findings.note(is_backwards, backwards)
    findings.withhold(examined.recovery > FAR_PAST * recovery.alarm, backwards)
    unworn = "less worn than any unit that training saw"
    is_unworn = examined.level < wear.floor
    findings.note(is_unworn, unworn)
    findings.withhold(examined.level < wear.floor - FAR_BELOW, unworn)
    suspicion = np.maximum(recovery.suspicion(examined.recovery), is_unworn)
    findings.allow_for(np.where(is_backwards | (is_unworn & renewed), UNSEEN_RISK, SUSPECTED_RISK * suspicion))


def judge_age(
    findings: Findings,
    age: np.ndarray,
    dated: np.ndarray,
    level: np.ndarray,
    pace: np.ndarray,
    wear: Wear,
    featuriser: Featuriser,
) -> np.ndarray:
    """What follows from the age, the wear and the spacing of rows. Returns the rows whose age is set aside."""
    horizon = featuriser.horizon
    oldest = featuriser.preprocessor.oldest
    findings.withhold(age > TOO_OLD * oldest, f"far older than any training unit (the oldest reached {oldest:g})")
    findings.note(age > OLD * oldest, f"older than any training unit (the oldest reached {oldest:g})")
    findings.widen(age / oldest)

    excess = wear.excess_at(age, level) * dated
    undated = excess > wear.excess.alarm
    youth = np.exp(age / (-YOUTH * horizon))
    findings.widen(1 + EXCESS_DOUBT * ~undated * youth * np.minimum(excess - SOME_EXCESS, 1))
    findings.note(undated, "age set aside: too worn for it")

    odd_pace = np.abs(np.log(pace)) > np.log(ODD_PACE)
    if odd_pace.any():
        # The rows may only be sparser or denser. That is likelier the less sense they would make a usual step apart.
        other_age = age / pace
        credible = 1 - (wear.excess_at(other_age, level) * dated / wear.excess.alarm).clip(0, 1)
        odd_pace &= ((credible > 0) & (other_age <= OLD * oldest)) | undated
        findings.withhold(odd_pace & (pace < 1 / TOO_DENSE), "rows far closer than in training (another unit of time?)")
        findings.note(odd_pace, "rows not spaced as in training: the interval allows for another unit of time")
        at_stake = np.minimum(np.abs(age - other_age) / (FAR_APART * horizon), 1)
        findings.widen(1 + PACE_DOUBT * odd_pace * credible * at_stake)
    return undated
