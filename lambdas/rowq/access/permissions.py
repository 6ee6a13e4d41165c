"""Decides whether a caller may perform an action, from its scope and the queue's policy."""

from collections.abc import Callable

from rowq.access.callers import Caller
from rowq.access.errors import AccessDenied
from rowq.access.policies import Effect, PolicyRequest, evaluate
from rowq.access.principals import Principal
from rowq.access.rules import (
    EITHER_RULES,
    QUEUE_RULES,
    RULES,
    OnDeployment,
    OnQueue,
    OnTopic,
    names_in_policies,
)
from rowq.engine import Engine, QueueDoesNotExist


class Permissions:
    """One caller's permissions. No error reveals whether a queue outside its scope exists."""

    def __init__(
        self, engine: Engine, caller: Caller, *, account: str, arn_of: Callable[[str], str]
    ) -> None:
        self._engine = engine
        self._caller = caller
        self._account = account
        self._arn_of = arn_of

    async def require(self, action: str, queue: str) -> None:
        if not isinstance(rule := RULES.get(action), OnQueue):
            self._require_on_deployment(action, rule)
            return
        if not self._allows(action, queue, await self._policy_of(queue)):
            in_scope = self._caller.scope.covers(queue, rule.rights)
            why = ": its policy denies that" if in_scope else ""
            raise self._denied(action, f" on the queue {queue}{why}")

    async def allowed_on(self, queue: str) -> list[str]:
        policy = await self._policy_of(queue)
        return [action for action in QUEUE_RULES if self._allows(action, queue, policy)]

    async def _policy_of(self, queue: str) -> str:
        try:
            return (await self._engine.queue(queue)).attributes.get("Policy", "")
        except QueueDoesNotExist:
            return ""

    def require_on_topic(self, action: str, topic: str) -> None:
        rule = EITHER_RULES.get(action) or RULES.get(action)
        if not (isinstance(rule, OnTopic) and self._caller.scope.covers_topic(topic, rule.rights)):
            raise self._denied(action, f" on the topic {topic}")

    def _require_on_deployment(self, action: str, rule: OnDeployment | OnTopic | None) -> None:
        scope = self._caller.scope
        match rule:
            case OnDeployment.ANY_RIGHT:
                if not scope.pairs:
                    raise self._denied(action, ": it has not been granted any rights")
            case OnDeployment.OWNER:
                if not scope.owns_deployment:
                    raise self._denied(action, ": that takes the admin right on *")
            case _:
                raise self._denied(action, ": no right covers that action")

    def require_no_gain(self, queue: str, before: str, after: str) -> None:
        """Reject a policy that gives the caller more rights, unless the caller is the owner."""
        if self._caller.scope.owns_deployment:
            return
        for action in QUEUE_RULES:
            if self._allows(action, queue, after) and not self._allows(action, queue, before):
                raise AccessDenied(
                    f"{self._caller_name} may not change the policy of {queue} "
                    f"so as to gain {action}."
                )

    def _allows(self, action: str, queue: str, policy: str) -> bool:
        rule, caller = QUEUE_RULES[action], self._caller
        in_scope = caller.scope.covers(queue, rule.rights)
        if not policy or (rule.owner_overrides_policy and caller.scope.owns_deployment):
            return in_scope
        # A key belongs to the deployment's account.
        principal = caller.principal or Principal(self._account, caller.id)
        actions = names_in_policies(action)
        request = PolicyRequest(
            principal, actions, self._arn_of(queue), caller.secure, self._account
        )
        effect = evaluate(policy, request)
        return effect is Effect.ALLOW or (in_scope and effect is not Effect.DENY)

    @property
    def _caller_name(self) -> str:
        principal = self._caller.principal
        return principal.name if principal else f"The key {self._caller.id}"

    def _denied(self, action: str, detail: str) -> AccessDenied:
        return AccessDenied(f"{self._caller_name} is not authorized to perform {action}{detail}.")
