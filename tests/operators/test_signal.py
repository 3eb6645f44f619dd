"""The phases that exporters derive from a Fourier transform."""

import numpy as np
import pytest

from tests.operators.support import EVERY_BACKEND, in_form, run, with_weights

# torch.angle, as PyTorch exports it.
PHASES = """g (float[1, 40] x) => (y)
        <int64 step = {5}, int64 re = {0}, int64 im = {1}, float zero = {0},
         float pi = {3.14159265}> {
    spectra = STFT(x, step, window)
    a = Gather<axis = 3>(spectra, re)  b = Gather<axis = 3>(spectra, im)
    ratio = Div(b, a)  angle = Atan(ratio)  up = Add(angle, pi)  down = Sub(angle, pi)
    above = Greater(b, zero)  behind = Less(a, zero)
    turned = Where(above, up, down)  y = Where(behind, turned, angle) }"""


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize("form", ["inputs", "symbolic"])
@pytest.mark.parametrize("window", [np.ones(20), np.hanning(21)[:20]])
def test_every_bin_of_a_constant_frame_has_a_phase(window, form, backend):
    model = with_weights(PHASES, window=window.astype(np.float32))
    (phases,) = run(*in_form(model, {"x": np.full((1, 40), -0.03, np.float32)}, form), backend)
    assert np.isfinite(phases).all()
    np.testing.assert_allclose(phases[..., 0], np.angle(np.fft.rfft(-0.03 * window)[0]), 1e-6)
