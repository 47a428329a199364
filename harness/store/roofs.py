"""Measured roofs, kept for each GPU and driver in the user's cache folder."""

import contextlib
import hashlib
import json
from pathlib import Path

from harness.errors import HarnessError
from harness.model.codec import decode, encode
from harness.model.device import Device, Roofs
from harness.store.cache import cache_folder
from harness.system.files import write_whole
from harness.version import VERSION

EDITION = 2  # of the microbenchmarks. Raise it when they change, and every GPU is measured again.


def cached_roofs(device: Device, identity: str, driver: str) -> Roofs | None:
    try:
        return decode(Roofs, json.loads(_file(device, identity, driver).read_bytes()))
    except (OSError, ValueError):
        return None


def cache_roofs(device: Device, identity: str, driver: str, roofs: Roofs) -> None:
    # A home folder that cannot be written only costs measuring again.
    with contextlib.suppress(HarnessError):
        write_whole(_file(device, identity, driver), json.dumps(encode(roofs)))


def _file(device: Device, identity: str, driver: str) -> Path:
    # A MIG slice can be cut anew, to another size, under the same identity.
    key = hashlib.sha256(
        f"{identity} {device.name} {device.sm_count} {driver} {VERSION} {EDITION}".encode()
    ).hexdigest()[:16]
    return cache_folder() / f"roofs-{key}.json"
