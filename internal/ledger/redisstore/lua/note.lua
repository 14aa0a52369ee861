-- Stores the notes that are new. After the environment's keys it gets the sorted set of all notes, and for each note
-- the string that marks its key as taken and the sorted set of its task. The sets hold JSON, by the time of storing.
-- Every key expires, so the notes of a task that is gone go too.
local first = #KEYS - 2 * #ask.notes
for i, note in ipairs(ask.notes) do
  if redis.call('SET', KEYS[first + 2 * i - 1], '', 'NX', 'PX', ask.retention) then
    for _, set in ipairs({KEYS[first], KEYS[first + 2 * i]}) do
      redis.call('ZADD', set, text(now), note)
      redis.call('ZREMRANGEBYSCORE', set, '-inf', '(' .. text(now - ask.retention))
      redis.call('PEXPIRE', set, ask.retention)
    end
  end
end
return {}
