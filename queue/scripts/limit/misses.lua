-- A reservation is short, in case its queue's consumer has gone. But one that polls, or is busy with other groups,
-- would then miss every place. So a queue that has missed one, and is refused again, has its next one kept for
-- twice as long as it has waited since. Each longer reservation needs a new refusal.
--
-- state.misses has {group, at, refusedAt, keepMs}: at most one for each queue's places in all, and one for its groups.
local LONGEST_MS = 300000

local function keyOf(queueName, group)
  return group and queueName .. records.GROUP_SEPARATOR or queueName
end

local function missOf(l, queueName, group)
  local miss = l.state.misses[keyOf(queueName, group)]
  return miss and miss.group == group and miss or nil
end

local function set(l, key, miss)
  l.state.misses[key] = miss
  limits.save(l)
end

-- note is for a reservation that has run out. A group of nil means a place in all.
function misses.note(l, queueName, group)
  local key = keyOf(queueName, group)
  if not l.state.misses[key] then
    set(l, key, { group = group, at = l.now, refusedAt = l.now })
  end
end

function misses.noteRefusal(l, group)
  local miss = missOf(l, call.queue, group)
  if miss then
    miss.refusedAt, miss.keepMs = l.now, min(LONGEST_MS, 2 * (l.now - miss.at))
    limits.save(l)
  end
end

-- takeKeepMs gives how long a new reservation is to last.
function misses.takeKeepMs(l, queueName, group)
  local miss = missOf(l, queueName, group)
  if not miss or not miss.keepMs then
    return places.RESERVED_MS
  end
  local keepMs = miss.keepMs
  miss.keepMs = nil
  limits.save(l)
  return max(places.RESERVED_MS, keepMs)
end

local function isServed(key, miss)
  if key ~= keyOf(call.queue, miss.group) then
    return false
  end
  return (miss.group and (call.leasedByGroup[miss.group] or 0) or call.leased) > 0
end

-- forgetOver forgets the misses that the call's leases have made good, and those whose queue has stopped asking.
function misses.forgetOver(l)
  for key, miss in pairs(l.state.misses) do
    if isServed(key, miss) or l.now > miss.refusedAt + 2 * LONGEST_MS then
      set(l, key, nil)
    end
  end
end

function misses.leave(l)
  set(l, keyOf(call.queue, nil), nil)
  set(l, keyOf(call.queue, ""), nil)
end
