import pytest

from tests.chaos.invariants import check
from tests.chaos.plan import draw
from tests.chaos.storm import Storm


@pytest.mark.disruptive
def test_a_short_storm_breaks_no_invariant(k8s, ftp):
    storm = Storm(k8s, ftp, *draw(seed=1, sessions=16, faults=6), print)
    storm.play()
    assert check(storm) == []
