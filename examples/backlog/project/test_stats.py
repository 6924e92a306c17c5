"""One test for each issue. The workspace protects this file from the agents."""

import unittest

import stats


class Stats(unittest.TestCase):
    def test_within(self) -> None:
        self.assertEqual(
            [stats.within(n, 1, 2) for n in range(4)], [False, True, True, False]
        )

    def test_mean(self) -> None:
        self.assertEqual(stats.mean([1, 2]), 1.5)

    def test_at_least(self) -> None:
        self.assertEqual(stats.at_least([1, 2, 3], 2), [2, 3])

    def test_growth(self) -> None:
        self.assertEqual([stats.growth(4, 5), stats.growth(0, 5)], [0.25, 0])

    def test_peak(self) -> None:
        self.assertEqual([stats.peak([1, 5, 3, 9], n, 2) for n in (1, 4)], [5, 0])
