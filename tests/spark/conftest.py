import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("pyspark") else ["test_*.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "deployed: a quick subset to run on each version of Spark")


@pytest.fixture(scope="session")
def session(tmp_path_factory):
    from spark_support import start_session

    # Each task may fail once.
    started = start_session("local[2,2]", tmp_path_factory.mktemp("spark"))
    yield started
    started.stop()


@pytest.fixture
def spark(session):
    """The session, with shards so small that every call crosses many boundaries."""
    from spark_support import VALIDATION

    session.conf.set("spark.timeweft.rowsPerCell", "24")
    session.conf.set("spark.sql.session.timeZone", "UTC")
    session.conf.set(VALIDATION, True)
    session.conf.unset("spark.sql.execution.arrow.useLargeVarTypes")
    session.conf.unset("spark.sql.adaptive.coalescePartitions.enabled")
    return session
