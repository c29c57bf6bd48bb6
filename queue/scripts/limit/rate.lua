-- A limit's two rates are logs of the leases granted in their last window, as a queue's rate is. One log serves all
-- groups, so a group that has gone idle is forgotten as its entries age. state.oldestUse and state.oldestGroupUse
-- are the times of the logs' first entries, which spare most calls from reading them.
local MAX_FORGOTTEN = 4 * STEP -- more than one call can add
local TIDY_EVERY_MS = 1000 -- while nobody waits for an entry to age

local logOf = store.indexGroup("limit-rate") -- for each limit and rate: (time, serial, leases, group)

local function totalLog(l)
  return logOf("all " .. l.name)
end

local function groupLog(l)
  return logOf("group " .. l.name)
end

-- takeOld removes the entries up to a time, and gives their leases by group.
local function takeOld(log, upTo)
  local counts = {}
  for _, entry in ipairs(log:upTo(upTo, MAX_FORGOTTEN)) do
    local _, _, count, group = unpackValues(entry)
    counts[group] = (counts[group] or 0) + count
    log:remove(entry)
  end
  local oldest = log:firstRank()
  return counts, oldest < NEVER and oldest or nil
end

local function agesAt(usedAt, perMs)
  return usedAt and usedAt + perMs + 1 or NEVER
end

function limitRate.forgetOld(l)
  local s = l.state
  if agesAt(s.oldestUse, l.rules.ratePerMs) <= l.now then
    local counts, oldest = takeOld(totalLog(l), l.now - l.rules.ratePerMs - 1)
    s.oldestUse, s.rateUsed = oldest, oldest and max(0, s.rateUsed - (counts[""] or 0)) or 0
    limits.save(l)
  end
  if agesAt(s.oldestGroupUse, l.rules.groupRatePerMs) <= l.now then
    local counts, oldest = takeOld(groupLog(l), l.now - l.rules.groupRatePerMs - 1)
    groupPlaces.countRate(l, counts, -1)
    s.oldestGroupUse = oldest
    limits.save(l)
  end
end

-- use logs the call's leases.
function limitRate.use(l)
  if call.leased == 0 then
    return
  end
  local s, serial = l.state, limits.nextSerial(l)
  s.leasedAt = l.now
  if l.rules.rateLimit < NEVER then
    totalLog(l):add(pack(l.now, serial, call.leased, ""))
    s.rateUsed, s.oldestUse = s.rateUsed + call.leased, s.oldestUse or l.now
  end
  if l.rules.groupRateLimit < NEVER and next(call.leasedByGroup) then
    local log = groupLog(l)
    for group, count in pairs(call.leasedByGroup) do
      log:add(pack(l.now, serial, count, group))
    end
    groupPlaces.countRate(l, call.leasedByGroup, 1)
    s.oldestGroupUse = s.oldestGroupUse or l.now
  end
end

-- nextDueAt is when an entry's aging gives room to this queue, or is worth a call to tidy up.
function limitRate.nextDueAt(l)
  local s = l.state
  local totalAt = s.rateUsed >= l.rules.rateLimit and agesAt(s.oldestUse, l.rules.ratePerMs) or NEVER
  local groupAt = agesAt(s.oldestGroupUse, l.rules.groupRatePerMs)
  if queue.limited == 0 and groupAt > l.now then
    groupAt = max(groupAt, l.now + TIDY_EVERY_MS)
  end
  return min(totalAt, groupAt)
end
