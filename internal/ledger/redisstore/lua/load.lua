-- Reads a task's row, and the records that are asked for, at one moment.
local found = {attempts = {}, outcomes = {}, requests = {}, pending = {}}
local seen, room = {}, tonumber(ask.limit)

local function keep(list, members)
  for _, member in ipairs(members) do
    if not seen[member] then
      seen[member], list[#list + 1], room = true, member, room - 1
    end
  end
end

local function within(key, range)
  if not range.first then
    return redis.call('ZRANGEBYSCORE', key, range.from, range.through, 'LIMIT', 0, ask.limit + 1)
  end
  for offset = 0, math.huge, 100 do
    local page = redis.call('ZRANGEBYSCORE', key, range.from, range.through, 'LIMIT', offset, 100)
    for _, member in ipairs(page) do
      if cjson.decode(member).Part == '' then return {member} end
    end
    if #page < 100 then return {} end
  end
end

for _, range in ipairs(ask.ranges or {}) do
  keep(found.attempts, within(attempts, range))
  keep(found.outcomes, within(outcomes, range))
  for _, part in ipairs(range.anyPart and within(requested, range) or {}) do
    keep(found.requests, {redis.call('HGET', requests, part) or nil})
  end
  -- Stretches do not overlap, so only the first that ends at or after an instant can cover it.
  local stretch = redis.call('ZRANGEBYSCORE', stretches, range.from, '+inf', 'LIMIT', 0, 1)
  if stretch[1] and cjson.decode(stretch[1]).Time <= tonumber(range.from) then keep(found.outcomes, stretch) end
  if room < 0 then return redis.error_reply('ERR the read is over the limit of ' .. ask.limit .. ' records') end
end
for _, part in ipairs(ask.parts or {}) do
  keep(found.requests, {redis.call('HGET', requests, part) or nil})
end
if ask.heads then
  eachQueue(function(start)
    keep(found.pending, redis.call('ZRANGEBYLEX', pending, '[' .. start, '(' .. start .. '~', 'LIMIT', 0, ask.heads))
  end)
end

local row = redis.call('HMGET', task, 'version', 'row')
return {moment(), {row[1] or '', row[2] or '{}'}, found.attempts, found.outcomes, found.requests, found.pending,
  found.attempts[1] and redis.call('ZRANGE', leases, 0, -1, 'WITHSCORES') or {}}
