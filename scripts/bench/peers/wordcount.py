"""A plain Streaming word count: "map" or "reduce". Each process reports its own CPU time as a counter."""

import itertools
import sys
import time

if sys.argv[1] == "map":
    for line in sys.stdin:
        for word in line.split():
            sys.stdout.write(word + "\t1\n")
else:
    pairs = (line.split("\t") for line in sys.stdin)
    for word, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
        sys.stdout.write(f"{word}\t{sum(int(count) for _, count in group)}\n")

print(f"reporter:counter:python,CPU_MS,{round(time.process_time() * 1000)}", file=sys.stderr)
