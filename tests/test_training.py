import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ccjax import training


def fit(offset=0):
    def loss(params, key, data):
        return {"error": ((params - data - jax.random.normal(key)) ** 2).sum()}

    return training.minimise(
        loss,
        jnp.zeros(3),
        jnp.arange(3.0) + offset,
        optax.adam(0.05 * (1 + offset)),
        200,
        jax.random.key(0),
        "",
    )


def test_an_interrupted_training_resumes_to_the_same_result(tmp_path, monkeypatch):
    expected, path, ran = fit(), tmp_path / "stage", []
    np.testing.assert_allclose(expected[0], np.arange(3), atol=0.4)

    def interrupted_once(blocks, label):
        for index in blocks:
            ran.append(index)
            if len(ran) == 21:
                raise KeyboardInterrupt
            yield index

    monkeypatch.setattr(training, "CHECKPOINT_S", 0)
    monkeypatch.setattr(training, "progress", interrupted_once)
    with pytest.raises(KeyboardInterrupt), training.checkpoints(path):
        fit()
    with training.checkpoints(path):
        params, history = fit()
    np.testing.assert_array_equal(params, expected[0])
    assert history == expected[1]
    assert len(ran) == 51


def test_each_training_of_a_stage_has_its_own_checkpoint(tmp_path):
    def both():
        with training.checkpoints(tmp_path / "stage"):
            return fit()[0], fit(offset=5)[0]

    first = both()
    assert len(list(tmp_path.iterdir())) == 2
    chex.assert_trees_all_equal(both(), first)
    np.testing.assert_allclose(first[1], np.arange(3) + 5, atol=0.6)
