import chex
import jax.numpy as jnp
import numpy as np

from ccjax import environment
from ccjax.environment import Probes
from ccjax.survey.sweeps import MISSING, SweepArrays

POWER_DB = np.random.default_rng(0).permutation(200).reshape(5, 40) - 250
DATA = SweepArrays(
    reading=jnp.asarray(POWER_DB * 100, "i2").at[0, 3].set(MISSING),
    top=jnp.asarray(np.argsort(-POWER_DB)[:, :32]),
    position_m=jnp.zeros((5, 2)),
)
ROUND = Probes(pair=jnp.array([7, 3, *[-1] * 30]), sweep=jnp.bool(False), named=jnp.full(6, -1))


class Environment(chex.TestCase):
    def step(self, in_flight, row, probes=ROUND, **more):
        step = self.variant(environment.step, static_argnums=4)
        return step(DATA, in_flight, jnp.int32(row), probes, 40, **more)

    @chex.variants(with_jit=True, without_jit=True)
    def test_a_round_reads_its_pairs_and_a_sweep_the_strongest(self):
        _, answer = self.step(environment.start(32, delay=0), 0, error_db=2.0)
        assert answer.probes == 2
        assert answer.reported.ok.tolist() == [True] + [False] * 31
        np.testing.assert_allclose(answer.reported.power_db[0], POWER_DB[0, 7] + 2, atol=1e-4)
        _, answer = self.step(environment.start(32, 0), 1, ROUND._replace(sweep=jnp.bool(True)))
        assert answer.probes == 40
        np.testing.assert_allclose(answer.reported.power_db, np.sort(POWER_DB[1])[:7:-1], atol=1e-4)

    @chex.variants(with_jit=True, without_jit=True)
    def test_reports_come_late_and_in_order_unless_wanted_at_once(self):
        in_flight, answers = environment.start(32, delay=2), []
        for row in range(5):
            in_flight, answer = self.step(in_flight, row, at_once=row == 0)
            answers.append(answer)
        first_db = [float(answer.reported.power_db[0]) for answer in answers]
        unheard = [environment.UNHEARD_DB] * 2
        np.testing.assert_allclose(
            first_db, [POWER_DB[0, 7], *unheard, *POWER_DB[1:3, 7]], atol=1e-4
        )

    @chex.variants(with_jit=True, without_jit=True)
    def test_a_partial_sweep_costs_and_reports_only_the_pairs_named(self):
        named = np.array([9, 3, 20, 31, -1, -1])
        probes = ROUND._replace(sweep=jnp.bool(True), named=jnp.asarray(named))
        _, answer = self.step(environment.start(32, delay=0), 0, probes)
        read = np.array([9, 20, 31])  # the reading of pair 3 is missing
        assert answer.probes == 4
        assert answer.reported.pair.tolist() == [*read[np.argsort(-POWER_DB[0, read])], *[-1] * 29]
