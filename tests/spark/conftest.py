"""Tests that start Spark are `full`. Only `./dev test-full` installs it, so it is imported late."""

import pytest


@pytest.fixture(scope="module")
def start_spark(tmp_path_factory):
    """A process has one Spark at a time, so each module stops its own."""
    from pyspark.sql import SparkSession

    sessions = []

    def start(master, settings=None):
        while sessions:
            sessions.pop().stop()
        defaults = {
            # The JVM outlives a session, and would keep an earlier module's value.
            "spark.sql.execution.arrow.maxRecordsPerBatch": "10000",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        builder = SparkSession.builder.master(master).config(map=defaults | (settings or {}))
        sessions.append(builder.getOrCreate())
        return sessions[-1]

    yield start
    for session in sessions:
        session.stop()
