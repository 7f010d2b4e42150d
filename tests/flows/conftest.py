import pytest


@pytest.fixture(scope="session")
def prefect_server():
    """A real Prefect server on loopback, with a database of its own."""
    import tercet_flows  # noqa: F401  (turns telemetry off before Prefect reads its settings)

    from prefect.testing.utilities import prefect_test_harness  # isort: skip

    with prefect_test_harness(server_startup_timeout=180):
        yield
