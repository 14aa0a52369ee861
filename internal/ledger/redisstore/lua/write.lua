-- Makes the changes to a task, if nobody has written to it since they were decided, and that was not long ago.
local version = redis.call('HGET', task, 'version') or ''
if version == ask.next then return {{'written'}} end -- the client has sent it again
if version ~= ask.version or now > tonumber(ask.deadline) then return {{'outdated'}} end
-- The same goes for the row of its limit, which is the last key if that has changed too.
if ask.limit and (redis.call('HGET', KEYS[#KEYS], 'version') or '') ~= ask.limit.version then return {{'outdated'}} end

-- This is first because a Redis that is out of memory refuses a script's first write, or else none.
redis.call('HSET', task, 'version', ask.next, 'row', ask.row)
if ask.limit then
  redis.call('HSET', KEYS[#KEYS], 'version', ask.next, 'row', ask.limit.row)
  redis.call('ZADD', tasks, ask.limit.keepUntil, ask.limit.name)
end
for _, command in ipairs(ask.commands) do
  redis.call(command.name, KEYS[command.key + 1], unpack(command.args))
end
noteWaiting()
return {{'written'}}
