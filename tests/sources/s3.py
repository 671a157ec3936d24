"""moto's S3 server on loopback."""

import os
import uuid

import boto3
import pytest
from moto.server import ThreadedMotoServer

from tests.servers import free_port

SECRET = "not-a-real-secret"


@pytest.fixture(scope="module")
def endpoint():
    """The server's URL. No real credentials, settings or metadata service can be looked up."""
    port = free_port()
    url, server = f"http://127.0.0.1:{port}", ThreadedMotoServer("127.0.0.1", port, verbose=False)
    variables = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        server.start()
        yield url
        server.stop()


class Bucket:
    def __init__(self, endpoint):
        self.name, self.endpoint = uuid.uuid4().hex, endpoint
        self.client = boto3.client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def source(self, pattern, **options):
        options = {"endpoint_url": self.endpoint, "key": "testing", "secret": SECRET, **options}
        return {"files": f"s3://{self.name}/{pattern}", "storage_options": options}


@pytest.fixture
def bucket(endpoint):
    return Bucket(endpoint)
