-- Stores the notes that are new. After the environment's keys it gets the sorted set of all notes, and for each note
-- the string that marks its key as taken and the sorted set of its task. The sets hold JSON, by the note's time.
-- A span is in its task's set alone. Every key expires, so the notes of a task that is gone go too.
local first = #KEYS - 2 * #ask.notes
for i, note in ipairs(ask.notes) do
  if redis.call('SET', KEYS[first + 2 * i - 1], '', 'NX', 'PX', ask.retention) then
    for _, set in ipairs({KEYS[first + 2 * i], not note.span and KEYS[first] or nil}) do
      redis.call('ZADD', set, text(math.min(tonumber(note.at), now)), note.json)
      redis.call('ZREMRANGEBYSCORE', set, '-inf', '(' .. text(now - ask.retention))
      redis.call('PEXPIRE', set, ask.retention)
    end
  end
end
return {}
