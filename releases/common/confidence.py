"""The level of intervals, and how many standard deviations reach it."""

CONFIDENCE = 0.95
NORMAL_REACH = 1.96
LAPLACE_REACH = 2.12  # in standard deviations; a sum of several Laplace draws needs less
