"""samples/fraud/FraudService.java, over HTTP on loopback."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from tests.bindings.programs import SAMPLES

pytestmark = pytest.mark.xdist_group("fraud")

FRAUD = SAMPLES / "fraud"
STOLEN = (FRAUD / "stolen_card.csv").read_text()


@pytest.fixture(scope="module")
def post(built_jar):
    command = ["java", "-cp", built_jar, FRAUD / "FraudService.java", FRAUD / "fraud.onnx", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:

        def request(body, encoding="utf-8"):
            connection = HTTPConnection(address.hostname, address.port)
            connection.request("POST", address.path, body.encode(encoding))
            with connection.getresponse() as response:
                answer = response.status, response.read().decode()
            connection.close()
            return answer

        try:
            address = urlsplit(service.stdout.readline().strip())
            assert address.hostname == "127.0.0.1"
            yield request
        finally:
            service.kill()


def probability(answer):
    status, text = answer
    assert status == 200, text
    return json.loads(text)["fraud"]


def test_tells_a_thief_from_the_owner(post):
    assert probability(post(STOLEN)) > 0.9
    assert probability(post("\n".join(STOLEN.splitlines()[:4]))) < 0.1


def test_concurrent_requests_get_their_own_answers(post):
    rng = np.random.default_rng(1)
    histories = [rng.integers([300, 200, 200, 2], size=(1 + i % 30, 4)) for i in range(120)]
    bodies = ("\n".join(",".join(map(str, row)) for row in history) for history in histories)
    with ThreadPoolExecutor(12) as clients:
        actual = [*map(probability, clients.map(post, bodies))]

    reference = onnxruntime.InferenceSession(FRAUD / "fraud.onnx")
    feeds = ({"transactions": history[None].astype(np.float32)} for history in histories)
    expected = [reference.run(None, feed)[0].item() for feed in feeds]
    assert np.ptp(expected) > 0.5
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_what_a_spreadsheet_saves(post, encoding):
    saved = STOLEN.replace("\n", "\r\n") + ",,,\r\n"
    assert probability(post(saved, encoding)) == probability(post(STOLEN))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_header_gives_the_order_of_the_columns(post, separator):
    lines = (separator.join(["shop", *reversed(line.split(","))]) for line in STOLEN.splitlines())
    assert probability(post("\n".join(lines))) == probability(post(STOLEN))


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("", 400, "no transactions"),
        ("1,2,3,0\n1,2,3", 400, "line 2 is not amount,minutes,km,online"),
        ("1,NaN,3,0", 400, "line 1: minutes is 'NaN'"),
        ("1,2,3,0\n" * 9000, 413, "bytes at most"),
    ],
    ids=["empty", "short", "no_number", "huge"],
)
def test_a_bad_request_is_told_why(post, body, status, message):
    answer = post(body)
    assert answer[0] == status
    assert message in answer[1]
