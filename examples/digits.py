"""Writes scikit-learn's handwritten digits as a raw table, into the current folder."""

import csv
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def write_digits(folder: Path) -> None:
    """Writes train.csv and test.csv. An image is the list of its dark squares, as in chess."""
    digits, rows = load_digits(), []
    for number, (image, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        ys, xs = (image > 7).nonzero()
        squares = [f"{'abcdefgh'[x]}{8 - y}" for x, y in zip(xs, ys, strict=True)]
        rows.append((f"scan-{number}", squares, image.sum(), len(set(xs)), NAMES[digit]))
    parts = train_test_split(rows, test_size=0.2, random_state=0)
    for name, part in zip(["train.csv", "test.csv"], parts, strict=True):
        with open(folder / name, "w", newline="") as file:
            csv.writer(file).writerows([("id", "squares", "ink", "width", "digit"), *part])


if __name__ == "__main__":
    write_digits(Path())
