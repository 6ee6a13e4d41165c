"""Refusals of a caller, under the names that AWS gives them."""

from rowq.engine import QueueError


class AccessError(Exception):
    """The text is for the caller, and never holds a secret or an expected signature."""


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
