"""The fixture, in pytest sessions of their own."""

import pytest


def test_each_test_finds_a_clean_broker(pytester):
    pytester.makepyfile("""
        import os, pytest

        urls = set()

        @pytest.mark.parametrize("turn", range(3))
        def test_it(pulsar_broker, turn):
            assert pulsar_broker.admin("topics", "list", "public/default") == ""
            assert os.environ["PULSAR_SERVICE_URL"] == pulsar_broker.service_url
            pulsar_broker.admin("topics", "create", "orders")
            urls.add(pulsar_broker.service_url)
            assert len(urls) == 1
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


def test_a_client_that_was_left_open_does_not_reach_the_next_test(pytester):
    pytester.makepyfile("""
        import pulsar

        left = {}

        def test_careless(pulsar_broker):
            left["url"] = pulsar_broker.service_url
            left["client"] = pulsar.Client(pulsar_broker.service_url)
            left["consumer"] = left["client"].subscribe("orders", "audit")

        def test_next(pulsar_broker):
            assert pulsar_broker.service_url != left["url"]
            left["client"].shutdown()
            pulsar_broker.close()

        def test_after_a_close(pulsar_broker):
            assert pulsar_broker.admin("topics", "list", "public/default") == ""
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


def test_the_closest_marker_wins(pytester):
    pytester.makepyfile("""
        import pytest

        pytestmark = pytest.mark.pulsar_broker(settings={"clusterName": "far", "brokerDeduplicationEnabled": True})

        @pytest.mark.pulsar_broker(settings={"clusterName": "near"})
        def test_near(pulsar_broker):
            assert pulsar_broker.admin("clusters", "list") == "near\\n"
            settings = pulsar_broker.admin("brokers", "get-runtime-config").splitlines()
            assert ["brokerDeduplicationEnabled", "true"] in [line.split() for line in settings]

        def test_far(pulsar_broker):
            assert pulsar_broker.admin("clusters", "list") == "far\\n"

        @pytest.mark.pulsar_broker(setting={})
        def test_misspelt(pulsar_broker):
            pass
    """)
    result = pytester.runpytest_subprocess("--strict-markers")
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*takes only the keywords settings and setup*"])


@pytest.mark.parametrize("options", [(), ("-n", "1")])
def test_a_failure_shows_its_own_part_of_the_log(pytester, options):
    pytester.makepyfile("""
        def test_earlier(pulsar_broker):
            pulsar_broker.fail_publishes(7)

        def test_failing(pulsar_broker):
            pulsar_broker.lose_receipts(3)
            assert False
    """)
    result = pytester.runpytest_subprocess(*options)
    result.stdout.fnmatch_lines(["*Captured pulsar_broker log*", "*lose-receipts*count=3*"])
    result.stdout.no_fnmatch_line("*fail-publishes*")
