"""Fair queues: keeping the tenants that flood a standard queue out of the others' lane."""
