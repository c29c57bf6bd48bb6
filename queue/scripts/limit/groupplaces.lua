-- The places that a limit has for each group. A group's use is {held, rateUsed, waiting}: its leases by queue, its
-- entries in the rate's log, and the queues in which it is limited, in turn. An idle group has no such record.
--
-- When a group has room again, state.reservations keeps it for the first of those queues, which is woken.
local HELD, RATE_USED, WAITING = records.groupUse.held, records.groupUse.rateUsed, records.groupUse.waiting
local IDLE = { EMPTY, 0, EMPTY }

local stored = store.hash("limit-groups", limits.decode, pack) -- limit and group -> use

local function fieldOf(l, group)
  return l.name .. records.GROUP_SEPARATOR .. group
end

local function load(l, names)
  local fields = {}
  for i = 1, #names do
    fields[i] = fieldOf(l, names[i])
  end
  stored:load(fields)
end

local function useOf(l, group)
  return l.editedGroups[group] or stored:get(fieldOf(l, group)) or IDLE
end

-- edit gives a group's use, which groupPlaces.update then reviews and stores.
local function edit(l, group)
  local use = useOf(l, group)
  if use == IDLE then
    use = { {}, 0, {} }
  end
  l.editedGroups[group] = use
  return use
end

local function limitsGroups(l)
  return l.rules.groupConcurrency < NEVER or l.rules.groupRateLimit < NEVER
end

function groupPlaces.load(names)
  for _, l in ipairs(limits.ofQueue()) do
    load(l, names)
  end
end

-- loadEach is load for the keys of a table.
local function loadEach(l, byGroup)
  local names = {}
  for group in pairs(byGroup) do
    names[#names + 1] = group
  end
  load(l, names)
end

function groupPlaces.report(l)
  loadEach(l, call.runningByGroup)
  for group, running in pairs(call.runningByGroup) do
    edit(l, group)[HELD][call.queue] = running > 0 and running or nil
  end
end

-- leave needs groups.recountRunning to have run.
function groupPlaces.leave(l)
  loadEach(l, call.runningByGroup)
  for group in pairs(call.runningByGroup) do
    edit(l, group)[HELD][call.queue] = nil
  end
end

-- countRate adds leases, given by group, to what the groups have used of their rate. A sign of -1 takes them off.
function groupPlaces.countRate(l, counts, sign)
  loadEach(l, counts)
  for group, count in pairs(counts) do
    local use = edit(l, group)
    use[RATE_USED] = max(0, use[RATE_USED] + sign * count)
  end
end

local function unused(l, use)
  local count = l.rules.groupConcurrency
  for _, held in pairs(use[HELD]) do
    count = count - held
  end
  return count
end

function groupPlaces.isAnyUnused(l, group)
  return unused(l, useOf(l, group)) > 0
end

local function free(l, use)
  return min(unused(l, use), l.rules.groupRateLimit - use[RATE_USED])
end

local function roomUnder(l, group)
  local use, reservation = useOf(l, group), l.state.reservations[group]
  if not reservation then
    return free(l, use)
  elseif reservation.queue ~= call.queue then
    return free(l, use) - 1
  end
  return min(free(l, use), #use[WAITING] > 0 and 1 or NEVER)
end

-- room says how many leases a group may get in this queue now, and names the limit that decides it.
function groupPlaces.room(group)
  local own, room, limitName = group ~= "" and limits.ofQueue() or EMPTY, NEVER, nil
  for i = 1, #own do
    local l = own[i]
    local allowed = limitsGroups(l) and roomUnder(l, group) or NEVER
    if allowed < room then
      room, limitName = allowed, l.name
    end
  end
  return room, limitName
end

local function ownPosition(waiting)
  for position, name in ipairs(waiting) do
    if name == call.queue then
      return position
    end
  end
  return nil
end

-- await limits a group in this queue, until the named limit has a place for it.
function groupPlaces.await(group, limitName)
  groups.limit(group, limitName)
  misses.noteRefusal(call.limits[limitName], group)
  local waiting = edit(call.limits[limitName], group)[WAITING]
  if not ownPosition(waiting) then
    waiting[#waiting + 1] = call.queue
  end
end

local function endReservation(l, group)
  l.state.reservations[group] = nil
  edit(l, group)
  limits.save(l)
end

-- noteLeases ends the reservations that the call has used.
function groupPlaces.noteLeases(l)
  for group, reservation in pairs(l.state.reservations) do
    if reservation.queue == call.queue and call.leasedByGroup[group] then
      endReservation(l, group)
    end
  end
end

-- offer lets a group go on in this queue, and reports whether the queue can use a place for it.
local function offer(l, group)
  if not l.isMine or not groups.hasReady(group) then
    return false
  end
  groups.unlimit(group)
  wake(call.queue)
  return not rules.paused
end

local function reviewReservations(l)
  for group, reservation in pairs(l.state.reservations) do
    local isMine = reservation.queue == call.queue
    if isMine and not reservation.seen then
      reservation.seen = true
      limits.save(l)
      local isWanted = offer(l, group)
      if not isWanted then
        endReservation(l, group)
      end
    elseif isMine and (not l.isMine or rules.paused or not groups.hasReady(group)) then
      endReservation(l, group)
    elseif reservation.endsAt <= l.now then
      if not reservation.seen then
        limits.revise(l) -- or its queue would go on waiting to be told
      end
      misses.note(l, reservation.queue, group)
      endReservation(l, group)
    end
  end
end

-- reserveForNext gives a group's room to the first waiting queue that is still there to use it.
local function reserveForNext(l, group, waiting)
  while #waiting > 0 do
    local name = table.remove(waiting, 1)
    local isMine, isWanted = name == call.queue, limits.queuesOf(l)[name]
    if isMine then
      isWanted = offer(l, group)
    end
    if isWanted and isMine and #waiting == 0 then
      return -- there is nobody to keep it from
    elseif isWanted then
      l.state.reservations[group] = { queue = name, endsAt = l.now + misses.takeKeepMs(l, name, group), seen = isMine }
      limits.save(l)
      wake(name)
      return
    end
  end
end

-- passOn gives a group's free places to the queues that wait. While one is reserved, this queue may use the others.
local function passOn(l, group, use)
  local waiting = use[WAITING]
  if not l.state.reservations[group] and free(l, use) > 0 then
    reserveForNext(l, group, waiting)
  end
  local position = l.state.reservations[group] and free(l, use) > 1 and ownPosition(waiting)
  if position then
    table.remove(waiting, position)
    offer(l, group)
  end
end

-- update ends the reservations that are over, passes on the room that groups have gained, and stores their use.
function groupPlaces.update(l)
  reviewReservations(l)
  for group, use in pairs(l.editedGroups) do
    if #use[WAITING] > 0 then
      passOn(l, group, use)
    end
    local isIdle = next(use[HELD]) == nil and use[RATE_USED] == 0 and #use[WAITING] == 0
    stored:set(fieldOf(l, group), not isIdle and use)
  end
  l.editedGroups = {}
end

-- nextDueAt is when a reservation runs out.
function groupPlaces.nextDueAt(l)
  local at = NEVER
  for _, reservation in pairs(l.state.reservations) do
    at = min(at, reservation.endsAt)
  end
  return at
end
