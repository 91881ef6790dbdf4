"""The calibrated verdict: do the candidates differ from the baseline more than chance allows?"""

from monitor.detectors.verdict.decision import Judge, Verdict, judge

__all__ = ["Judge", "Verdict", "judge"]
