"""Authentication and authorization errors, named as in AWS."""

from rowq.engine import QueueError


class AccessError(Exception):
    """The caller sees the text, so it must never contain a secret or an expected signature."""


class MissingAuthenticationToken(AccessError):
    pass


class IncompleteSignature(AccessError):
    pass


class InvalidClientTokenId(AccessError):
    pass


class SignatureDoesNotMatch(AccessError):
    pass


class AccessDenied(AccessError):
    pass


class ResourceNotFoundException(QueueError):
    """There is no such key or grant."""
