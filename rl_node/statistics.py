"""Confidence intervals, all at 95%."""

import math
from collections.abc import Sequence

import numpy as np

Z = 1.959964
STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)  # for 1 to 9 degrees of freedom


def rate_interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's, which stays honest near 0 and 100%."""
    middle = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return (middle - half if successes else 0.0), (middle + half if successes < trials else 1.0)


def half_width(values: Sequence[float]) -> float:
    """Of Student's interval for the mean of two values or more."""
    freedom = len(values) - 1
    expanded = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    quantile = STUDENT[freedom - 1] if freedom <= len(STUDENT) else expanded
    return quantile * float(np.std(values, ddof=1)) / math.sqrt(len(values))
