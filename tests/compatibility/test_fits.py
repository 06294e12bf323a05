"""The estimators return the fits that lipkit 0.2.0 (commit 75c61bf) stored in fits-0.2.npz."""

from pathlib import Path

import numpy as np

from tests.compatibility.fit_cases import compute_fits


def test_fits_match_the_released_version():
    expected = np.load(Path(__file__).with_name("fits-0.2.npz"))
    actual = compute_fits()
    assert set(actual) == set(expected)
    for name, values in actual.items():
        # The last digits depend on the processor's vector instructions.
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=1e-7, err_msg=name)
