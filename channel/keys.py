"""What admits a client: CURVE key files, or a password that a parent gives its child."""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import zmq
from pydantic import AfterValidator, Field, ValidationError
from zmq.utils import z85

from signloop.base.errors import InputError
from signloop.base.model import Model

_DECODER = "decoder"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_LARGEST_FILE = 2**20


def _checked(key: str) -> str:
    try:
        if len(key) == 40 and z85.encode(z85.decode(key)).decode() == key:
            return key
    except Exception:  # z85 raises KeyError, struct.error and others
        pass
    raise ValueError("not a key")


_Key = Annotated[str, AfterValidator(_checked)]


class _Secret(Model):
    secret: _Key = Field(repr=False)

    @property
    def public(self) -> str:
        return zmq.curve_public(self.secret.encode()).decode()


class DecoderKey(_Secret):
    allowed: dict[str, _Key]
    """Each client's public key, by its name."""


class ClientKey(_Secret):
    decoder: _Key
    """The decoder's public key."""


@dataclass(frozen=True)
class Password:
    """For two processes of one host. It costs nothing after the handshake, and encrypts nothing."""

    secret: str = field(repr=False)
    user: str = "parent"


Credential = ClientKey | Password
"""What a client shows."""


def read_key[KeyFile: (DecoderKey, ClientKey)](path: Path | str, kind: type[KeyFile]) -> KeyFile:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return kind.model_validate(tomllib.loads(file.read(_LARGEST_FILE)))
    except OSError as error:
        raise InputError(
            f"cannot read the key {path} ({error.strerror}); `signloop keys` makes keys"
        ) from error
    except ValueError, ValidationError:
        wanted = "the decoder's" if kind is DecoderKey else "a client's"
        # No cause is attached, since it would quote the secret.
        raise InputError(f"{path} is not {wanted} key; give one from `signloop keys`") from None


def make_keys(folder: Path, clients: Sequence[str]) -> list[Path]:
    """Add `clients` to the keys in `folder`. Returns the decoder's file, then theirs."""
    paths = [folder / f"{name}.key" for name in (_DECODER, *clients)]
    taken = {_DECODER}
    try:
        if paths[0].exists():
            taken |= {name.lower() for name in read_key(paths[0], DecoderKey).allowed}
        for name, path in zip(clients, paths[1:], strict=True):
            if not _NAME.fullmatch(name):
                raise InputError(f"{name[:70]!r} cannot name a key; use letters, digits, - and _")
            if name.lower() in taken or path.exists():
                raise InputError(f"the name {name} is taken in {folder}; choose another")
            taken.add(name.lower())
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not paths[0].exists():
            _create(paths[0], f'secret = "{zmq.curve_keypair()[1].decode()}"\n\n[allowed]')
        decoder = read_key(paths[0], DecoderKey).public
        for name, path in zip(clients, paths[1:], strict=True):
            public, secret = (key.decode() for key in zmq.curve_keypair())
            _create(path, f'secret = "{secret}"\ndecoder = "{decoder}"\n')
            with paths[0].open("a") as file:
                file.write(f'\n{name} = "{public}"')
    except OSError as error:
        raise InputError(
            f"cannot write keys in {folder} ({error.strerror}); choose another folder"
        ) from error
    return paths


def _create(path: Path, text: str) -> None:
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
