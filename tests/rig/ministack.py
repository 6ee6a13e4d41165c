"""ministack, an emulator of AWS whose conditional writes are atomic."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.rig.loopback import HOST, Session, aws_environment, free_port, serving

_APP = Path(__file__).parent / "ministack_app" / "with_role_ids.py"


class Ministack(NamedTuple):
    endpoint: str
    # The whole environment for a child process that is to call it.
    environment: dict[str, str]
    certificate: Path | None

    def session(self):
        return Session(self.endpoint, self.certificate)


@contextmanager
def running(*, tls=False, auth=False):
    """With `auth`, functions run under their roles' policies. Deploying then needs `tls`."""
    with tempfile.TemporaryDirectory(prefix="ministack-", ignore_cleanup_errors=True) as folder:
        port = free_port()
        endpoint = f"{'https' if tls else 'http'}://{HOST}:{port}"
        environment = aws_environment(endpoint)
        # Its own command would listen on every interface, and on further ports.
        command = [sys.executable, "-m", "hypercorn", f"{_APP}:app", "--workers", "0"]
        config = Path(folder, "hypercorn.toml")
        config.write_text("keep_alive_timeout = 75\nkeep_alive_max_requests = 1_000_000_000\n")
        command += ["--bind", f"{HOST}:{port}", "--config", config]
        settings = {
            "AUTH": str(auth).lower(),
            "BIND_HOST": HOST,
            "GATEWAY_PORT": str(port),
            "IOT_MTLS_ENABLED": "0",
            "SFTP_ENABLED": "0",
            # No such file: given Docker, it removes containers when it starts.
            "DOCKER_HOST": f"unix://{folder}/none.sock",
            "TMPDIR": folder,
        }
        certificate = None
        if tls:
            certificate, key = _self_signed(Path(folder))
            command += ["--certfile", certificate, "--keyfile", key]
            environment |= dict.fromkeys(["AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], str(certificate))
            settings |= {
                "USE_SSL": "1",
                # For a function that answers CloudFormation without boto3.
                "SSL_CERT_FILE": str(certificate),
                # For a function that calls the emulated gateway.
                "PYTHONPATH": str(Path(__file__).with_name("functions_site")),
                "MINISTACK_SSL_CERT": str(certificate),
                "MINISTACK_SSL_KEY": str(key),
            }
        with serving(command, port, env=environment | settings, cwd=folder):
            yield Ministack(endpoint, environment, certificate)


def _self_signed(folder):
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    names = f"DNS:localhost,DNS:*.execute-api.localhost,IP:{HOST}"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    command += ["-subj", "/CN=localhost", "-addext", f"subjectAltName={names}"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key
