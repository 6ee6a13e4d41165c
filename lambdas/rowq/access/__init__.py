"""Authentication and authorization. Modules that need boto3 are not imported here."""

from rowq.access.callers import Authenticator, Caller
from rowq.access.errors import AccessError
from rowq.access.keys import AccessKey, KeyAuthenticator
from rowq.access.loopback import (
    LoopbackAuthenticator,
    TrustedNetworkAuthenticator,
    is_loopback,
    is_this_machine,
)
from rowq.access.permissions import Permissions
from rowq.access.registry import Registry
from rowq.access.request import Request, Verified
from rowq.access.roles import RoleAuthenticator
from rowq.access.scopes import EVERYTHING, Scope
