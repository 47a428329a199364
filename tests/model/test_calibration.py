from dataclasses import replace

import pytest

from harness.model.hardware.architectures import Calibration, calibration_of


@pytest.mark.parametrize(
    ("capability", "link"),
    [(None, 12e9), ((7, 5), 12e9), ((8, 0), 24e9), ((8, 9), 24e9), ((9, 0), 48e9), ((13, 0), 48e9)],
)
def test_a_gpu_has_its_generations_link_and_an_h100s_figures_stand_in_for_the_rest(capability, link):
    assert calibration_of(capability) == replace(Calibration(), link_bytes_per_second=link)
