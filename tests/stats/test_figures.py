import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from driftmon.stats.figures import label_figures, number_figures

pytestmark = pytest.mark.filterwarnings("error")

ALL = ["energy", "hellinger", "kl", "jensen_shannon", "psi", "ks"]


def binned(p, q):
    return {
        "hellinger": np.sqrt(1 - np.sqrt(p * q).sum()),
        "kl": stats.entropy(q, p),
        "jensen_shannon": jensenshannon(p, q, 2),
        "psi": stats.entropy(p, q) + stats.entropy(q, p),
    }


def test_numbers_agree_with_scipy():
    rng = np.random.default_rng(0)
    u, v = np.sort(rng.normal(size=1000)), np.sort(rng.normal(0.3, 1.2, 700).round(1))
    counts, _ = np.histogram(v, [-np.inf, *u[99:-1:100], np.inf])
    expected = {"energy": stats.energy_distance(u, v), "ks": stats.ks_2samp(u, v).statistic}
    assert number_figures(u, v, None, None, ALL) == pytest.approx(expected | binned(np.full(10, 0.1), counts / 700))


def test_a_weight_is_the_same_as_repeating_a_value():
    values, a, b = np.arange(30.0), np.arange(30) % 3 + 1, np.arange(30) // 4 + 1
    repeated = number_figures(np.repeat(values, a), np.repeat(values, b), None, None, ALL)
    assert number_figures(values, values, a, b, ALL) == pytest.approx(repeated)


def test_labels_leave_out_the_figures_that_need_an_order():
    p, q = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.2, 0.6])
    assert label_figures(10 * p, 70 * q, ALL) == pytest.approx(binned(p, q))


@pytest.mark.parametrize("other", [-1.7e308, 4.0, 6.0])
def test_a_constant_that_moved_either_way_is_far_off_and_finite(other):
    found = number_figures(np.full(50, 5.0), np.full(9, other), None, None, ALL)
    assert [found[name] for name in ("ks", "hellinger", "jensen_shannon")] == [1, 1, 1]
    assert found["kl"] == pytest.approx(np.log(1e4))
    assert np.isfinite(list(found.values())).all()


def test_a_sample_against_itself_is_zero_and_only_what_was_asked_comes_back():
    values = np.arange(7.0)
    assert number_figures(values, values, None, None, ALL) == dict.fromkeys(ALL, 0)
    assert list(number_figures(values, values, None, None, ["psi", "ks"])) == ["psi", "ks"]
