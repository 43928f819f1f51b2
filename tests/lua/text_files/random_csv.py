"""Writes seeded random files with Python's csv module, and prints what it reads back from them."""

import csv
import json
import random
import sys

folder, count = sys.argv[1], int(sys.argv[2])
rng = random.Random(0)
PIECES = ["a", "word", "é", "€", " ", ",", ";", "|", "\t", '"', "\n", "'", "1.5", "NA"]


def text():
    return "x" + "".join(rng.choices(PIECES, k=rng.randrange(5))) + "y"


cases = []
for number in range(count):
    path = f"{folder}/{number}.csv"
    makers = [lambda: rng.uniform(-1e3, 1e3), lambda: rng.randrange(100)]
    makers += [text] * rng.randrange(3)
    rng.shuffle(makers)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
    delimiter = rng.choice(",;\t|")
    has_header = rng.random() < 0.7
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.writer(
            file,
            delimiter=delimiter,
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
            lineterminator=rng.choice(["\n", "\r\n"]),
        )
        if has_header:
            writer.writerow(f"column {place}" for place in range(len(makers)))
        writer.writerows([make() for make in makers] for _ in range(rng.randrange(5, 60)))
    with open(path, encoding=encoding, newline="") as file:
        rows = list(csv.reader(file, delimiter=delimiter))
    cases.append({"path": path, "delimiter": delimiter, "rows": rows[has_header:]})
json.dump(cases, sys.stdout)
