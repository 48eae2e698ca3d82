"""Sensors check each other: those that leave the rest are set aside, and wear is read from the others."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import WIDEST, Scored
from deq_rul.features.smoothing import filled_forward
from deq_rul.features.trends import around
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.agreement import Agreement
from deq_rul.monitoring.bits import packed, unpacked
from deq_rul.monitoring.copies import copies_for
from deq_rul.monitoring.departures import unexplained_wear
from deq_rul.monitoring.relations import Compared, Relations
from deq_rul.monitoring.wear import Wear
from deq_rul.storage import Integers, Record, Singles

MOST_SENSORS = 48  # the cost of a row grows with their square, and a set of them is the bits of one integer
MOST_FAULTS = 2  # as a swap makes. A unit that needs more is not behaving as training did
FOLDS = 5
SAMPLE_ROWS = 12_000  # at which limits are learnt
ONE_WAY = 0.95  # of the failures: a sensor that moves one way in this many is safe the other way
NEARLY_ALL = 0.9


def sample_rows(lives: Lives) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced rows that include each life's last, and weights under which every life counts the same."""
    stride = 1 + len(lives.age) // SAMPLE_ROWS
    owner = lives.owner
    rows = np.flatnonzero((lives.last_rows[owner] - np.arange(len(owner))) % stride == 0)
    return rows, 1 / np.bincount(owner[rows])[owner[rows]]


def _column_worth(featuriser: Featuriser) -> np.ndarray:
    worth = np.zeros(len(featuriser.preprocessor.columns))
    worth[featuriser.kept] = featuriser.health.worth
    return worth


def watched_columns(featuriser: Featuriser) -> np.ndarray:
    """The sensors, and of too many, those that say most about health. An unused one can still show a new fault."""
    conditions = featuriser.preprocessor.conditions
    ranked = np.argsort(-_column_worth(featuriser)[conditions:], kind="stable")
    return conditions + np.sort(ranked[:MOST_SENSORS])


def only_ends(lives: Lives, featuriser: Featuriser) -> bool:
    """Whether training is the last stretch of lives that failed, and too short a one to fill the horizon."""
    late = ~featuriser.young(lives)[lives.first_rows]
    short = lives.ends - lives.entries < featuriser.horizon
    return bool((lives.failed & late & short).mean() > NEARLY_ALL)


class Examined(NamedTuple):
    """An entry for each wanted row. Sets of sensors are bits."""

    level: np.ndarray  # this and the next four are as in `Trace`
    recovery: np.ndarray
    dip: np.ndarray
    fall: np.ndarray
    begun: np.ndarray
    first: np.ndarray  # the first sound row from there on
    disagreement: np.ndarray  # the largest score among the sensors in use
    suspects: np.ndarray  # sensors in use that disagree with the rest
    aside: np.ndarray  # sensors that are not in use
    unexplained: np.ndarray  # z-scores: the largest of their departures that could be real wear


class CrossCheck(Record):
    columns: Integers  # positions of the sensors that take part
    relations: Relations
    agreement: Agreement
    wear: Wear
    safe_side: Singles  # (sensors,): the sign of a move away from failure, or 0 if there is none

    @classmethod
    def unknown(cls, featuriser: Featuriser) -> Self:
        """One that knows no relation between the sensors, and so raises no alarm."""
        columns = watched_columns(featuriser)
        return cls(
            columns=columns,
            relations=Relations.unknown(len(featuriser.preprocessor.scaler.centres), len(columns)),
            agreement=Agreement.unknown(len(columns)),
            wear=Wear(noise=np.ones(len(columns))),
            safe_side=np.zeros(len(columns)),
        )

    @classmethod
    def fit(cls, lives: Lives, scored: Scored, featuriser: Featuriser) -> tuple[Self, np.ndarray]:
        """Also returns the out-of-fold residuals, from which every limit is learnt."""
        columns = watched_columns(featuriser)
        regimes = len(featuriser.preprocessor.scaler.centres)
        counters = featuriser.preprocessor.screen.counters[columns]
        z = scored.z.take(columns, 1)
        regime = scored.regime
        owner = lives.owner
        filled = filled_forward(z, lives.starts)
        slow = np.zeros_like(filled)
        for k in range(regimes):
            own = regime == k
            slow[own] = around(filled[own], np.append(0, np.bincount(owner[own]).cumsum()))
        # Wear accelerates, so its label is the square of the share of the horizon that has been used.
        span = min(featuriser.horizon, lives.remaining.max())
        label = lives.failed[owner] * np.maximum(1 - lives.remaining / span, 0) ** 2

        def relations_of(own: np.ndarray | slice) -> Relations:
            return Relations.fit(filled[own], slow[own], regime[own], label[own], regimes, counters)

        residuals = np.empty_like(z)
        wear = np.empty(len(z), np.float32)
        fold = (pd.factorize(lives.assets)[0] % FOLDS)[owner]
        for held in (fold == number for number in np.unique(fold)):
            residuals[held], _, wear[held] = relations_of(~held).compare(z[held], regime[held])

        moves = (slow[lives.last_rows] - slow[lives.first_rows])[lives.failed]
        fitted = cls(
            columns=columns,
            relations=relations_of(slice(None)),
            agreement=Agreement.fit(residuals, lives.starts, *sample_rows(lives), counters),
            wear=Wear.fit(z, wear, lives, only_ends(lives, featuriser)),
            safe_side=1.0 * ((moves < 0).mean(0) >= ONE_WAY) - ((moves > 0).mean(0) >= ONE_WAY),
        )
        return fitted, residuals

    def names(self, featuriser: Featuriser) -> list[str]:
        return [featuriser.preprocessor.columns[column] for column in self.columns.tolist()]

    def worth(self, featuriser: Featuriser) -> np.ndarray:
        """Each sensor's share of the information on health."""
        return _column_worth(featuriser)[self.columns]

    def off_scale(self, scored: Scored) -> np.ndarray:
        """For each wanted row, the sensors that are outside their plausible range."""
        return packed(scored.off_scale.take(self.columns, 1))

    def _examine_once(
        self, z: np.ndarray, regime: np.ndarray, starts: np.ndarray, rows: np.ndarray
    ) -> tuple[Examined, Compared]:
        compared = self.relations.compare(z, regime)
        trace = self.wear.follow(compared.wear, starts, rows)
        first = self.wear.sound_starts(z, trace.begun, rows)
        disagreement, suspects = self.agreement.check(compared.residuals, starts, first, rows)
        nothing_aside = np.zeros(len(rows), np.int64)
        return Examined(*trace, first, disagreement, suspects, nothing_aside, np.zeros(len(rows))), compared

    def examine(self, lives: Lives, scored: Scored, rows: np.ndarray, horizon: float) -> Examined:
        """At ascending `rows`. A sensor that is suspect or off the scale there is set aside for the whole history."""
        z = scored.z.take(self.columns, 1)
        examined, _ = self._examine_once(z, scored.regime, lives.starts, rows)
        off_scale = self.off_scale(scored)
        np.copyto(examined.suspects, off_scale, where=off_scale > 0)
        for _ in range(MOST_FAULTS):
            flagged = np.flatnonzero(examined.suspects)
            if not len(flagged):
                break
            aside = examined.aside[flagged] | examined.suspects[flagged]
            again = self._without(aside, replace(lives, values=z), scored, rows[flagged], horizon)
            for whole, part in zip(examined, again, strict=True):
                whole[flagged] = part
        return examined

    def _without(self, aside: np.ndarray, lives: Lives, scored: Scored, rows: np.ndarray, horizon: float) -> Examined:
        """The values of these lives are the z-scores of the sensors that take part."""
        copies = copies_for(lives, lives.starts[lives.owner_of(rows)], rows, aside)
        z = copies.lives.values
        starts = copies.lives.starts
        z[np.repeat(unpacked(aside[copies.examples], z.shape[1]), copies.lives.lengths, 0)] = np.nan
        places, order = np.unique(copies.rows, return_inverse=True)
        at_places, compared = self._examine_once(z, scored.regime[copies.sources], starts, places)
        examined = Examined._make(each[order] for each in at_places)
        departures = scored.unscreened[copies.sources].take(self.columns, 1).clip(-WIDEST, WIDEST) - compared.expected
        return examined._replace(
            begun=copies.sources[examined.begun],
            first=copies.sources[examined.first],
            aside=aside,
            unexplained=unexplained_wear(
                departures, copies.lives.age, examined.first, copies.rows, aside, self.safe_side, horizon
            ),
        )

    def unscreened_wear(self, z: np.ndarray, regime: np.ndarray) -> np.ndarray:
        """The wear that single rows of z-scores would show, if no reading in them were a spike."""
        return self.relations.compare(z.take(self.columns, 1).clip(-WIDEST, WIDEST), regime).wear
