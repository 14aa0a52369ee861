-- Deletes some of a task's records that are behind the horizon, and its row once that is all that is left. It
-- returns whether there are more, and how many outcomes the next call is to pass over.
local horizon, chunk, kept = ask.horizon, tonumber(ask.chunk), tonumber(ask.kept)
local more = false

local function behind(key, offset)
  local members = redis.call('ZRANGEBYSCORE', key, '-inf', '(' .. horizon, 'LIMIT', offset, chunk)
  more = more or #members == chunk
  return ipairs(members)
end

for _, member in behind(attempts, 0) do redis.call('ZREM', attempts, member) end
for _, member in behind(outcomes, kept) do
  if cjson.decode(member).FinishedAt < tonumber(horizon) then
    redis.call('ZREM', outcomes, member)
    redis.call('ZREM', stretches, member)
  else
    kept = kept + 1
  end
end
for _, part in behind(requested, 0) do
  redis.call('ZREM', requested, part)
  redis.call('HDEL', requests, part)
end
eachQueue(function(start)
  redis.call('ZREMRANGEBYLEX', pending, '[' .. start, '(' .. start .. string.format('%015.0f', horizon))
end)
noteWaiting()

local keepUntil = tonumber(redis.call('ZSCORE', tasks, ask.task) or 0)
if keepUntil < tonumber(horizon) and redis.call('EXISTS', attempts, outcomes, requested, pending) == 0 then
  redis.call('DEL', task)
  redis.call('ZREM', tasks, ask.task)
  redis.call('HDEL', sources, ask.task)
  redis.call('ZREM', KEYS[#KEYS], ask.task) -- the marked tasks
end
return {{more and 'more' or 'done', text(kept)}}
