-- A ready message with a group or a priority is listed by its group, in place of the ready index. Those
-- with only a priority form the group "". The others are plain, and take their turns as one more group.
--
-- A group's record lasts while it has a message that is leasable or running. A group with leasable
-- messages is in `turns`, or else in `limited` while a limit has no place for it. So a group that has to
-- wait is passed over once, whatever its size.
local RECHECK_MS = 60000 -- a limited group is normally told of a free place long before this

local READY, RUNNING, TURN = records.group.ready, records.group.running, records.group.turn
local RANKS, LIMITED_UNTIL, LIMITED_BY = records.group.ranks, records.group.limitedUntil, records.group.limitedBy

local stored = store.hash("groups", unpackValues, pack) -- name -> group
local turns = store.index("turns") -- (rank of its first message, turn, name)
local limited = store.index("limited") -- (when to look at it again, name)
local readyOf = store.indexGroup("grouped") -- for each group: (rank, serial, id)

function groups.load(names)
  stored:load(names)
end

local function newGroup()
  return { 0, 0, nextSerial(), {}, false, false }
end

-- standingOf gives the ranks and the turn of a group that is in `turns`.
function groups.standingOf(name)
  local g = stored:get(name) or damaged("the turns name a group that is not there")
  return g[RANKS], g[TURN]
end

-- listingOf gives the index that lists a group, and its entry there.
local function listingOf(name, g)
  if g[READY] == 0 then
    return nil
  elseif g[LIMITED_UNTIL] then
    return limited, pack(g[LIMITED_UNTIL], name)
  end
  return turns, pack(g[RANKS][1], g[TURN], name)
end

-- edit gives a group to change. It is out of its index until the next groups.save.
local function edit(name)
  local g = call.editedGroups[name]
  if g then
    return g
  end
  g = stored:get(name) or newGroup()
  local index, entry = listingOf(name, g)
  if index then
    index:remove(entry)
  end
  if g[LIMITED_UNTIL] then
    queue.limited = queue.limited - g[READY]
  end
  call.editedGroups[name] = g
  return g
end

function groups.save()
  if next(call.editedGroups) == nil then
    return
  end
  for name, g in pairs(call.editedGroups) do
    if g[READY] == 0 then
      g[LIMITED_UNTIL], g[LIMITED_BY] = false, false
    elseif g[LIMITED_UNTIL] then
      queue.limited = queue.limited + g[READY]
    end
    local index, entry = listingOf(name, g)
    if index then
      index:add(entry)
    end
    stored:set(name, (g[READY] > 0 or g[RUNNING] > 0) and g)
  end
  call.editedGroups = {}
end

-- countRank changes how many of a group's messages have a rank. `ranks` is (rank, count) pairs in order.
local function countRank(ranks, rank, change)
  local i = 1
  while ranks[i] and ranks[i] < rank do
    i = i + 2
  end
  if ranks[i] ~= rank then
    table.insert(ranks, i, 0)
    table.insert(ranks, i, rank)
  end
  ranks[i + 1] = ranks[i + 1] + change
  if ranks[i + 1] < 0 then
    damaged("a group has fewer messages than name it")
  elseif ranks[i + 1] == 0 then
    table.remove(ranks, i)
    table.remove(ranks, i)
  end
end

-- count gives the index of a message's group, and the message's entry there.
local function count(m, change)
  local name, rank = m[NOTES].group or "", records.PLAIN_RANK - (m[NOTES].priority or 0)
  local g = edit(name)
  g[READY] = g[READY] + change
  countRank(g[RANKS], rank, change)
  queue.grouped = queue.grouped + change
  return readyOf(name), pack(rank, m[SERIAL], m[ID])
end

function groups.add(m)
  local index, entry = count(m, 1)
  index:add(entry)
end

function groups.remove(m)
  local index, entry = count(m, -1)
  index:remove(entry)
end

-- firstEntries gives those of a group's first messages.
function groups.firstEntries(name, limit)
  return readyOf(name):first(limit)
end

-- inTurn names the first groups that are not limited.
function groups.inTurn(limit)
  groups.save()
  local entries, names = turns:first(limit), {}
  for i = 1, #entries do
    local _, _, name = unpackValues(entries[i])
    names[i] = name
  end
  stored:load(names)
  return names
end

-- countRunning also notes the new count for the queue's limits to take over. It gives the group.
local function countRunning(name, change)
  local g = edit(name)
  g[RUNNING] = g[RUNNING] + change
  if g[RUNNING] < 0 then
    damaged("a group has fewer running messages than name it")
  end
  call.runningByGroup[name] = g[RUNNING]
  return g
end

-- noteLease sends a message's group to the back of the turns.
function groups.noteLease(m)
  if not m[NOTES] or not state.isGrouped(m) then
    queue.plainTurn = nextSerial()
    return
  end
  local name = m[NOTES].group
  local g = name and countRunning(name, 1) or edit("")
  g[TURN] = nextSerial()
end

function groups.noteLeaseEnd(m)
  countRunning(m[NOTES].group, -1)
end

-- recountRunning notes the count of every group that has a message running.
function groups.recountRunning()
  for _, m in ipairs(state.first("unacked", queue.unacked)) do
    if notes(m).group then
      countRunning(m[NOTES].group, 0)
    end
  end
end

-- limit passes a group over until groups.unlimit.
function groups.limit(name, limitName)
  local g = edit(name)
  g[LIMITED_UNTIL], g[LIMITED_BY] = max(now + RECHECK_MS, queue.recheckUpTo + 1), limitName
  clock.sweepAt(g[LIMITED_UNTIL])
end

-- find also gives a new group that has yet to be saved.
local function find(name)
  return call.editedGroups[name] or stored:get(name)
end

function groups.hasReady(name)
  local g = find(name)
  return g and g[READY] > 0
end

-- unlimit gives a group its turn back.
function groups.unlimit(name)
  local g = find(name)
  if g and g[LIMITED_UNTIL] then
    edit(name)[LIMITED_UNTIL] = false
    call.mayHaveWork = true
  end
end

-- sweep gives limited groups another look. A repair also lists here the groups whose counts it has changed.
function groups.sweep()
  groups.save()
  local due = limited:upTo(max(now, queue.recheckUpTo), STEP)
  for _, entry in ipairs(due) do
    local _, name = unpackValues(entry)
    limited:remove(entry)
    groups.unlimit(name)
    if name ~= "" then
      countRunning(name, 0)
    end
  end
  if #due < STEP then
    queue.recheckUpTo = 0
  end
  clock.sweepAt(#due < STEP and limited:firstRank() or now)
end

-- recheckAll is for a change of the queue's limits.
function groups.recheckAll()
  groups.save()
  if queue.limited > 0 then
    queue.recheckUpTo = max(queue.recheckUpTo, now + RECHECK_MS) + 1
    groups.sweep()
  end
end

-- limitedCount counts the leasable messages whose group is limited.
function groups.limitedCount()
  groups.save()
  return queue.limited
end
