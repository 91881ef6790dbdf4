"""The evidence for a verdict, in figures and plain words."""

from monitor.detectors.verdict.evidence.explanation import explain, headline

__all__ = ["explain", "headline"]
