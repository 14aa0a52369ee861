-- Every script starts with this. Those that concern no task get only the first seven keys.
local env       = KEYS[1]  -- hash: format, id, which names the ledger, and horizon, before which runs are pruned and refused
local leases    = KEYS[2]  -- sorted set: executors, by the end of their leases
local tasks     = KEYS[3]  -- sorted set: task IDs, by the horizon at which their rows may go
local sources   = KEYS[4]  -- hash: the source of each scheduled task
local waiting   = KEYS[5]  -- set: the tasks that have pending entries
local open      = KEYS[6]  -- sorted set: the runs and requests that may hold the horizon back, by instant
local pruner    = KEYS[7]  -- string: there while it is one executor's turn to prune
local task      = KEYS[8]  -- hash: row, and version, which each write replaces
local attempts  = KEYS[9]  -- sorted set: JSON, by instant
local outcomes  = KEYS[10] -- sorted set: JSON, by instant
local stretches = KEYS[11] -- sorted set: the outcomes that cover several instants, by the last
local requests  = KEYS[12] -- hash: JSON, by part
local requested = KEYS[13] -- sorted set: those parts, by instant
local pending   = KEYS[14] -- sorted set: "<child> <instant> <part>", in the order of their bytes

-- ask is the script's one argument. Its numbers are strings, since Lua would round them when it prints them.
local ask = cjson.decode(ARGV[1])

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function text(number) return string.format('%.0f', number) end

-- moment returns the time and the horizon. A ledger that Redis has just lost still refuses what is past the retention.
local function moment()
  return {text(now), redis.call('HGET', env, 'horizon') or text(now - ask.retention)}
end

-- eachQueue calls visit with the start of the entries of each child, and of the task's own.
local function eachQueue(visit)
  local from = '-'
  while true do
    local first = redis.call('ZRANGEBYLEX', pending, from, '+', 'LIMIT', 0, 1)[1]
    if not first then return end
    local child = string.match(first, '^[^ ]*')
    visit(child .. ' ')
    from = '[' .. child .. '!'
  end
end

local function noteWaiting()
  redis.call(redis.call('EXISTS', pending) == 1 and 'SADD' or 'SREM', waiting, ask.task)
end
