"""The figures that trends are drawn from."""

import pytest
from msgspec.structs import replace

from monitor.detectors.profile import profile_of
from monitor.model.results import Spread
from tests.builders import runs


@pytest.mark.parametrize(
    ("scores", "spread"),
    [([], None), ([3], Spread(1, 3, 0, 3, 3, 3)), ([7, 1, 1, 3], Spread(4, 3, 2.828427, 1, 2, 4))],
)
def test_quartiles_lie_between_the_values_however_few(scores, spread):
    scored = [replace(runs(1)[0], metrics={"qualityScore": score}) for score in scores]
    assert profile_of(scored).quality == spread
