-- Lists a task's runs, newest first, as triples of instant, part and shard total. It returns one such list for each
-- kind of record, and after each the last triple that it looked at if there may be more.
local reply = {}

local function append(list, instant, part, total)
  for _, value in ipairs({text(instant), part, text(total)}) do list[#list + 1] = value end
end

-- The records of one instant come by descending part, since their JSON starts with the instant and the part.
local function list(key, rows, read)
  local found, cut = {}, {}
  local function visit(members)
    for i = 1, #members, 2 do
      local instant, part, total, wanted = read(members[i], members[i + 1])
      if wanted then append(found, instant, part, total) end
      if i == 2 * rows - 1 then cut = {text(instant), part, text(total)} end
    end
  end
  -- A sorted set cannot be entered in the middle of a score, so an instant that a page ended in is read whole.
  if ask.within then visit(redis.call('ZRANGEBYSCORE', key, ask.before, ask.before, 'WITHSCORES')) end
  cut = {}
  visit(redis.call('ZREVRANGEBYSCORE', key, '(' .. ask.before, ask.from, 'WITHSCORES', 'LIMIT', 0, rows))
  reply[#reply + 1] = found
  reply[#reply + 1] = cut
end

local function record(member)
  local r = cjson.decode(member)
  return r.Time, r.Part, r.ShardTotal, ask.outcome == '' or r.Outcome == ask.outcome
end

list(outcomes, ask.rows, record)
if ask.outcome == '' then
  list(attempts, ask.rows, record)
  list(requested, ask.rows, function(part, instant) return tonumber(instant), part, 1, true end)
end

local stretch = redis.call('ZRANGEBYSCORE', stretches, ask.from, '+inf', 'LIMIT', 0, 1)[1]
if stretch and cjson.decode(stretch).Time < tonumber(ask.from) then append(reply[1], record(stretch)) end
return reply
