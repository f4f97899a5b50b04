"""Pretraining, in a short form on the shipped trace."""

import jax
import numpy as np
import pytest

from ccjax.pretraining import fit, lives
from ccjax.pretraining.links import KINDS, swept_link
from ccjax.settings import Scene
from ccjax.trackers.adaptive.fit import load_weights


@pytest.fixture(scope="module")
def links():
    made = [lives.recorded(swept_link(Scene(), kind, 1)) for kind in ("small", "sector")]
    return dict.fromkeys(KINDS, made)


def test_a_tape_keeps_readings_and_labels_together_through_a_change(links):
    changed = 0
    for number in range(40):
        life = lives.Life(links, 0, number)
        tape = life.tape(min(life.changes_at, len(life.row) - 5) - 5, 10)
        reading, top = tape.sweeps.reading, tape.sweeps.top[:, 0]
        np.testing.assert_array_equal(reading[np.arange(10), top], reading.max(axis=1))
        assert np.median(tape.loss[np.arange(10), top][tape.covered].tolist() or [0]) <= 10
        assert life.uncut or tape.covered.all()
        changed += life.changes_at < len(life.row)
    assert changed > 3


def test_it_learns_and_makes_weights_like_the_shipped_ones(links, monkeypatch):
    for name, value in {"LIVES": 4, "SEQUENCES": 2, "BATCH": 8, "STEPS": 4, "BLOCK": 8}.items():
        monkeypatch.setattr(fit, name, value)
    params, history = fit.pretrain(links, rollouts=24, seed=0)
    assert history["beam"][-1] < 0.6 * history["beam"][0]
    assert history["judgement"][-1] < 0.6 * history["judgement"][0]
    assert jax.tree.map(np.shape, params) == jax.tree.map(np.shape, load_weights())
