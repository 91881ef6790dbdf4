import pytest

from monitor.text.wording import percent


@pytest.mark.parametrize(
    ("share", "shown"),
    [(0, "0%"), (0.0004, "<0.1%"), (0.004, "0.4%"), (0.38, "38%"), (0.996, ">99%"), (1, "100%")],
)
def test_a_share_is_never_rounded_to_none_or_all(share, shown):
    assert percent(share) == shown
