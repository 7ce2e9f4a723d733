import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("pyspark") else ["test_*.py"]


@pytest.fixture(scope="session")
def session(tmp_path_factory):
    from spark_support import start_session

    started = start_session("local[2]", tmp_path_factory.mktemp("spark"))
    yield started
    started.stop()


@pytest.fixture
def spark(session):
    """The session, with cells so small that every job crosses many boundaries."""
    session.conf.set("spark.timeweft.rowsPerCell", "24")
    session.conf.set("spark.sql.session.timeZone", "UTC")
    session.conf.unset("spark.sql.execution.arrow.useLargeVarTypes")
    session.conf.unset("spark.sql.adaptive.coalescePartitions.enabled")
    return session
