"""An ordinary Luigi JobTask, from HDFS to HDFS."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator

import luigi
from luigi.contrib.hadoop import JobTask
from luigi.contrib.hdfs import HdfsTarget


class Text(luigi.ExternalTask):  # type: ignore[misc]
    def output(self) -> HdfsTarget:
        return HdfsTarget("hdfs:///luigi/text")


class WordCount(JobTask):  # type: ignore[misc]
    def requires(self) -> Text:
        return Text()

    def output(self) -> HdfsTarget:
        return HdfsTarget("hdfs:///luigi/counts")

    def mapper(self, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

    def reducer(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    combiner = reducer
