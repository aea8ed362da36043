"""An ordinary mrjob job: two steps, a combiner, counters and sorted values."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class WordsByCount(MRJob):  # type: ignore[misc]
    """For each count, lists the words that have it, in the order in which they arrive."""

    SORT_VALUES = True

    def split(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        if line == "poison":
            raise ValueError("this line cannot be mapped")
        self.increment_counter("input", "lines")
        for word in line.split():
            yield word, 1

    def total(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def invert(self, word: str, counts: Iterator[int]) -> Iterator[tuple[int, str]]:
        yield sum(counts), word

    def gather(self, count: int, words: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        yield count, list(words)

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.split, combiner=self.total, reducer=self.invert),
            MRStep(reducer=self.gather),
        ]


if __name__ == "__main__":
    WordsByCount.run()
