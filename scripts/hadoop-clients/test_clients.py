"""Hadoop's clients against a Bobbin cluster. scripts/test-hadoop-clients.sh sets it up."""

# mypy: disable-error-code="import-not-found"

import json
import os
import re
import subprocess
import sys
import tomllib
import unittest
from collections import Counter
from pathlib import Path

from yarn_api_client import ResourceManager

SUITE = Path(__file__).parent
JAR = str(next(Path(os.environ["HADOOP_HOME"]).rglob("hadoop-streaming*.jar")))
TEXT = "warp weft warp\nspool zebra bobbin weft\nneedle warp apple\n"
COUNTS = Counter(TEXT.split())


def run(*command: str, stdin: str = "", status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode != status:
        raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


class Mrjob(unittest.TestCase):
    def run_job(self, text: str, *options: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        job = str(SUITE / "mrjob_jobs.py")
        runner = ("-r", "hadoop", "--no-conf", "--python-bin", sys.executable)
        return run(sys.executable, job, *runner, *options, stdin=text, status=status)

    def test_steps_counters_and_sorted_values(self) -> None:
        done = self.run_job(TEXT, "-D", "mapreduce.job.reduces=2")
        rows = (line.split("\t") for line in done.stdout.splitlines())
        self.assertEqual(
            sorted((int(count), json.loads(words)) for count, words in rows),
            [(1, ["apple", "bobbin", "needle", "spool", "zebra"]), (2, ["weft"]), (3, ["warp"])],
        )
        self.assertIn("\tinput\n\t\tlines=3\n", done.stderr)
        self.assertIn("Map input records=3", done.stderr)

    def test_a_failure_shows_the_traceback(self) -> None:
        done = self.run_job("poison\n", "-D", "mapreduce.map.maxattempts=1", "--no-bootstrap-mrjob", status=1)
        _, _, cause = done.stderr.partition("Probable cause of failure")
        self.assertIn("ValueError: this line cannot be mapped", cause, done.stderr)


class Luigi(unittest.TestCase):
    def test_job_task(self) -> None:
        run("hadoop", "fs", "-mkdir", "-p", "hdfs:///luigi")
        run("hadoop", "fs", "-put", "-", "hdfs:///luigi/text", stdin=TEXT)
        Path("luigi.cfg").write_text(f"[hadoop]\nstreaming-jar={JAR}\npython-executable={sys.executable}\n")
        luigi = (sys.executable, "-m", "luigi", "--local-scheduler", "--module", "luigi_jobs", "WordCount")
        command = ("env", f"PYTHONPATH={SUITE}", *luigi, "--retcode-task-failed", "1")
        self.assertIn("1 ran successfully", run(*command).stderr)
        lines = run("hdfs", "dfs", "-cat", "hdfs:///luigi/counts/part-*").stdout.splitlines()
        self.assertEqual(sorted(lines), sorted(f"{word}\t{count}" for word, count in COUNTS.items()))
        self.assertIn("Did not run any tasks", run(*command).stderr)


class YarnApiClient(unittest.TestCase):
    def test_watch_and_kill(self) -> None:
        cluster = Path(os.environ["BOBBIN_CLUSTER"])
        config = tomllib.loads((cluster / "client.toml").read_text())
        token = (cluster / config["token_file"]).read_text().strip()
        manager = ResourceManager(config["managers"], auth=("owner", token))
        self.assertEqual(manager.cluster_information().data["clusterInfo"]["state"], "STARTED")
        self.assertEqual(manager.cluster_metrics().data["clusterMetrics"]["activeNodes"], 2)
        self.assertEqual(len(manager.cluster_nodes().data["nodes"]["node"]), 2)
        self.assertEqual(manager.cluster_scheduler().data["scheduler"]["schedulerInfo"]["queueName"], "root")

        Path("text").write_text(TEXT)
        arguments = ("-D", "mapred.job.name=sleeper", "-input", "text", "-output", "never", "-mapper", "sleep 600")
        (app,) = set(re.findall(r"application_\d+_\d{4}", run("hadoop", "jar", JAR, *arguments, "-background").stderr))
        self.assertEqual(manager.cluster_application(app).data["app"]["name"], "sleeper")
        live = manager.cluster_applications(states=["ACCEPTED", "RUNNING"]).data["apps"]["app"]
        self.assertEqual([found["id"] for found in live], [app])
        self.assertIn(app, run("yarn", "application", "-list").stdout)

        manager.cluster_application_kill(app)
        run("bobbin", "app", "wait", re.sub(r"application_(\d+)000_0*", r"app-\1-", app), status=1)
        self.assertEqual(manager.cluster_application_state(app).data["state"], "KILLED")
        self.assertIn("Final-State : KILLED", run("yarn", "application", "-status", app).stdout)


if __name__ == "__main__":
    unittest.main()
