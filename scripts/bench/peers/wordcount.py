"""A Streaming word count: "map" or "reduce", then "plain" (with print) or "tuned".

Each process reports its own CPU time as a counter.
"""

import itertools
import sys
import time


def plain_map() -> None:
    for line in sys.stdin:
        for word in line.split():
            print(f"{word}\t1")


def plain_reduce() -> None:
    current, total = None, 0
    for line in sys.stdin:
        word, count = line.strip().split("\t")
        if word != current and current is not None:
            print(f"{current}\t{total}")
            total = 0
        current, total = word, total + int(count)
    if current is not None:
        print(f"{current}\t{total}")


def tuned_map() -> None:
    write = sys.stdout.write
    for line in sys.stdin:
        for word in line.split():
            write(word + "\t1\n")


def tuned_reduce() -> None:
    pairs = (line.split("\t") for line in sys.stdin)
    for word, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
        sys.stdout.write(f"{word}\t{sum(int(count) for _, count in group)}\n")


globals()[f"{sys.argv[2]}_{sys.argv[1]}"]()
print(f"reporter:counter:python,CPU_MS,{round(time.process_time() * 1000)}", file=sys.stderr)
