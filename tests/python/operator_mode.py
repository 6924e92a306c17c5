"""Writes a broker config in NATS's operator mode, and a user's credentials file for it."""

import base64
import binascii
import json
import os
from pathlib import Path

import nkeys  # type: ignore[import-untyped]

OPERATOR, ACCOUNT, USER = 14 << 3, 0, 20 << 3
SEED = 18 << 3


class Identity:
    def __init__(self, kind: int) -> None:
        raw = bytes([SEED | kind >> 5, (kind & 31) << 3]) + os.urandom(32)
        checksum = binascii.crc_hqx(raw, 0).to_bytes(2, "little")
        self.seed = base64.b32encode(raw + checksum).rstrip(b"=").decode()
        self.keys = nkeys.from_seed(bytearray(self.seed.encode()))
        self.public: str = self.keys.public_key.decode()

    def vouch(self, subject: "Identity", kind: str, **claims: object) -> str:
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        nats = {"type": kind, "version": 2, **claims}
        body = {"iss": self.public, "sub": subject.public, "iat": 1, "nats": nats}
        signed = ".".join(encode(json.dumps(part).encode()) for part in (header, body))
        return f"{signed}.{encode(self.keys.sign(signed.encode()))}"


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


operator, user = Identity(OPERATOR), Identity(USER)
system, market = Identity(ACCOUNT), Identity(ACCOUNT)
unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
limits = unlimited | dict.fromkeys(
    ["conn", "disk_storage", "mem_storage", "streams"], -1
)

Path("operator.conf").write_text(f"""
operator: {operator.vouch(operator, "operator")}
system_account: {system.public}
resolver: MEMORY
resolver_preload: {{
  {system.public}: {operator.vouch(system, "account")}
  {market.public}: {operator.vouch(market, "account", limits=limits)}
}}
""")
Path("user.creds").write_text(f"""-----BEGIN NATS USER JWT-----
{market.vouch(user, "user", **unlimited)}
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
{user.seed}
------END USER NKEY SEED------
""")
