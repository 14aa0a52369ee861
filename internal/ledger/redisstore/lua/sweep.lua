-- Deletes some of a task's records that are behind the horizon, and its row once that is all that is left. It
-- returns whether there are more, how many outcomes the next call is to pass over, and the two instants that stay.
local horizon, chunk, kept = ask.horizon, tonumber(ask.chunk), tonumber(ask.kept)
local more = false
local keepUntil = tonumber(redis.call('ZSCORE', tasks, ask.task) or 0)

-- lastInstants finds, as in SQL, the last scheduled instant behind the horizon and the last re-run after it. Their
-- outcomes stay for the task's downstream steps, unless it has left its list or nobody has written it for very long.
local function lastInstants()
  local row, rerun = cjson.decode(redis.call('HGET', task, 'row') or '{}'), 0
  local list = row.List or ''
  if (list == '' and (row.Source or '') == '') or string.sub(list, -1) == '-' or keepUntil + ask.idle < tonumber(horizon) then
    return 0, 0
  end
  for offset = 0, math.huge, chunk do
    local page = redis.call('ZREVRANGEBYSCORE', outcomes, '(' .. horizon, '-inf', 'LIMIT', offset, chunk)
    for _, member in ipairs(page) do
      local o = cjson.decode(member)
      if o.Part == '' then return o.Time, rerun end
      if rerun == 0 and string.sub(o.Part, 1, 7) == '#rerun-' then rerun = o.Time end
    end
    if #page < chunk then return 0, rerun end
  end
end

local scheduled, rerun = tonumber(ask.scheduled), tonumber(ask.rerun)
if not scheduled then scheduled, rerun = lastInstants() end

local function behind(key, offset)
  local members = redis.call('ZRANGEBYSCORE', key, '-inf', '(' .. horizon, 'LIMIT', offset, chunk)
  more = more or #members == chunk
  return ipairs(members)
end

for _, member in behind(attempts, 0) do redis.call('ZREM', attempts, member) end
for _, member in behind(outcomes, kept) do
  local o = cjson.decode(member)
  if o.FinishedAt < tonumber(horizon) and o.Time ~= scheduled and o.Time ~= rerun then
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

if keepUntil < tonumber(horizon) and redis.call('EXISTS', attempts, outcomes, requested, pending) == 0 then
  redis.call('DEL', task)
  redis.call('ZREM', tasks, ask.task)
  redis.call('HDEL', sources, ask.task)
  redis.call('ZREM', KEYS[#KEYS], ask.task) -- the marked tasks
end
return {{more and 'more' or 'done', text(kept), text(scheduled), text(rerun)}}
