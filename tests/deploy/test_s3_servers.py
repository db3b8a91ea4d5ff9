"""The S3 store against a small HTTPS server on loopback, which departs from S3 as other providers are said to."""

import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from botocore.exceptions import ClientError

from tests.deploy.tools import need, run
from vinebench.store import Missing, StoreError, open_store
from vinebench.store.backends import s3

URL = "s3://bucket/studies"


class Handler(BaseHTTPRequestHandler):
    """Like Google Cloud Storage, it refuses boto3's checksums and answers 404 to deleting a missing key."""

    def do_PUT(self):
        server = self.server
        if any("checksum" in name.lower() or name.lower() == "x-amz-trailer" for name in self.headers):
            while self.rfile.readline() != b"0\r\n":  # The body comes in chunks.
                pass
            return self.answer(403, "SignatureDoesNotMatch")
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.puts += 1
        if server.refusals:
            return self.answer(*server.refusals.pop())
        if "If-None-Match" in self.headers:
            if server.if_none_match == "refused":
                return self.answer(501, "NotImplemented")
            if server.if_none_match == "honoured" and self.path in server.objects:
                return self.answer(412, "PreconditionFailed")
        server.objects[self.path] = body
        return self.answer(200)

    def do_GET(self):
        found = self.server.objects.get(self.path)
        self.answer(404, "NoSuchKey") if found is None else self.answer(200, body=found)

    def do_DELETE(self):
        if not self.path.startswith("/bucket/"):
            return self.answer(404, "NoSuchBucket")
        return self.answer(404, "NoSuchKey") if self.server.objects.pop(self.path, None) is None else self.answer(204)

    def answer(self, status, code=None, body=b""):
        body = f"<Error><Code>{code}</Code></Error>".encode() if code else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    protocol_version = "HTTP/1.1"  # For `Expect: 100-continue`.

    def finish(self):
        super().finish()
        self.connection.settimeout(5)
        with suppress(OSError):  # Closing with input unread would reset the connection before the answer arrives.
            while self.connection.recv(4096):
                pass


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    need("openssl")
    folder = tmp_path_factory.mktemp("tls")
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out certificate "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    run(*request.split(), cwd=folder)
    return folder / "certificate", folder / "key"


@pytest.fixture
def server(certificate, monkeypatch):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.objects, server.refusals, server.puts, server.if_none_match = {}, [], 0, "honoured"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate[0]))
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
            monkeypatch.setenv(name, "test")
        monkeypatch.setattr(s3, "_PAUSE_SECONDS", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_puts_pass_where_the_default_checksums_of_boto3_are_refused(server):
    with pytest.raises(ClientError, match="SignatureDoesNotMatch"):
        boto3.session.Session().client("s3").put_object(Bucket="bucket", Key="a", Body=b"one")
    store = open_store(URL)
    assert [store.put_if_absent("a", data) for data in (b"one", b"two")] == [True, False]
    assert store.get("a") == b"one"


def test_a_missing_key_can_be_deleted_but_not_in_a_missing_bucket(server):
    open_store(URL).delete("absent")
    with pytest.raises(StoreError, match="bucket exists"):
        open_store("s3://other").delete("absent")


@pytest.mark.parametrize("if_none_match", ["ignored", "refused"])
def test_a_server_without_conditional_puts_is_read_but_never_written(server, if_none_match):
    server.if_none_match, server.objects = if_none_match, {"/bucket/studies/old": b"kept"}
    store = open_store(URL)
    store.patience = 600  # It must not be taken for an outage.
    for write in (store.put, store.put_if_absent):
        with pytest.raises(StoreError, match="does not honour `If-None-Match`"):
            write("old", b"new")
    assert store.get("old") == b"kept"
    assert len(server.objects) == 1


def test_conditional_puts_are_proved_once_and_not_for_reading(server):
    store = open_store(URL)
    with pytest.raises(Missing):
        store.get("a")
    assert server.puts == 0
    for _ in range(3):
        store.put("a", b"")
    assert server.puts == 2 + 3
    open_store(URL).put("a", b"")
    assert server.puts == 5 + 1 + 1


def test_too_many_requests_are_repeated_even_by_a_short_command(server):
    store = open_store(URL)
    store.put("a", b"one")
    server.refusals = [(429, "ServiceUnavailable")] * 4
    store.put("a", b"two")
    assert store.get("a") == b"two"


@pytest.mark.parametrize(("status", "code"), [(403, "InvalidAccessKeyId"), (400, "InvalidArgument")])
def test_credentials_are_blamed_only_for_their_own_errors(server, status, code):
    server.refusals = [(status, code)]
    with pytest.raises(StoreError, match=code) as raised:
        open_store(URL).put("a", b"")
    assert ("AWS_ACCESS_KEY_ID" in str(raised.value)) == (status == 403)
