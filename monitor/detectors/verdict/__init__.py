"""The calibrated verdict: do the candidates differ from the baseline more than chance allows?"""

from monitor.detectors.verdict.decision import Verdict, judge

__all__ = ["Verdict", "judge"]
