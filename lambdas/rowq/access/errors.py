"""Authentication and authorization errors, named as in AWS."""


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
