-- Renews a lease. It returns whether the ledger was there, and for each of the executor's attempts whether that
-- still stands as it was started. The keys after the seventh are those of the attempts' tasks.
redis.call('ZADD', leases, text(now + ask.lease), ask.executor)
redis.call('HSETNX', env, 'format', ask.format)
local missing = redis.call('HSETNX', env, 'horizon', text(now - ask.retention)) == 1
local standing = {}
for i, member in ipairs(ask.attempts or {}) do
  standing[i] = redis.call('ZSCORE', KEYS[7 + i], member) and 'standing' or 'ousted'
end
return {{missing and 'missing' or 'present', redis.call('HGET', env, 'format')}, standing}
