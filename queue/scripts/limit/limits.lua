-- A limit is shared by queues, so its keys belong to none of them. A call reads and writes them in the
-- same atomic step as its own. Each queue reports how many leases it has, and never adds or subtracts,
-- so a count that has gone wrong is put right by that queue's next call.
--
-- An open limit is {name, rules, state, now, isMine, editedGroups}. Its `now` is
-- a clock of its own, which does not step back.
local TOLERANCE_MS = 1000

-- A limit whose rules cannot be read allows nothing, until it is saved again.
local CLOSED = {
  concurrency = 0, rateLimit = NEVER, ratePerMs = 0,
  groupConcurrency = NEVER, groupRateLimit = NEVER, groupRatePerMs = 0,
}

-- decode takes a value that fails its checksum for none, as no repair of a queue could mend it.
function limits.decode(packed)
  return not encoding.isDamaged(packed) and unpackValues(packed)
end

local stored = store.hash("limits", limits.decode, pack) -- (name, "rules" or "state" or "queues") -> table

function limits.save(l)
  l.state.writtenAt = l.now
  stored:set(l.stateField, l.state)
end

function limits.nextSerial(l)
  l.state.serial = l.state.serial + 1
  limits.save(l)
  return l.state.serial
end

-- revise makes every queue of a limit look at its limited groups again.
function limits.revise(l)
  l.state.revision = limits.nextSerial(l)
end

local function newState()
  return {
    serial = now, revision = now, writtenAt = now, skewMs = 0, rateUsed = 0,
    users = {}, reservations = {}, misses = {},
  }
end

local function open(name)
  needKeys(records.keyCounts.limited)
  if not call.limits then
    call.limits, call.leased, call.leasedByGroup = {}, 0, {}
  end
  if call.limits[name] then
    return call.limits[name]
  end
  local rulesField, stateField = pack(name, "rules"), pack(name, "state")
  stored:load({ rulesField, stateField })
  local l = {
    name = name, rules = stored:get(rulesField) or CLOSED, state = stored:get(stateField) or newState(),
    stateField = stateField, editedGroups = {},
  }
  l.now = now + l.state.skewMs
  if l.now < l.state.writtenAt - TOLERANCE_MS then
    l.now, l.state.skewMs = l.state.writtenAt, l.state.writtenAt - now
    limits.save(l)
  end
  call.limits[name] = l
  return l
end

-- ofQueue gives the queue's limits, in the order of their names.
function limits.ofQueue()
  if not call.ownLimits then
    call.ownLimits = {}
    for i, name in ipairs(rules.limits or EMPTY) do
      call.ownLimits[i] = open(name)
      call.ownLimits[i].isMine = true
    end
  end
  return call.ownLimits
end

-- queuesOf gives the set of the queues that name a limit.
function limits.queuesOf(l)
  return stored:get(pack(l.name, "queues")) or {}
end

local function setMember(l, isMember)
  local queues = limits.queuesOf(l)
  l.isMine = isMember
  if (queues[call.queue] or false) ~= isMember then
    queues[call.queue] = isMember or nil
    stored:set(pack(l.name, "queues"), next(queues) ~= nil and queues)
  end
end

-- noteRevisions acts on a change of any of the queue's limits, which may be that it was saved again after damage.
function limits.noteRevisions()
  local revision = 0
  for _, l in ipairs(limits.ofQueue()) do
    revision = revision + l.state.revision
  end
  if revision ~= queue.limitsRevision then
    queue.limitsRevision = revision
    groups.recheckAll()
    for _, l in ipairs(limits.ofQueue()) do
      setMember(l, true)
    end
  end
end

-- refusal gives the result for settings that name a limit which does not exist, or else nil.
function limits.refusal(names)
  local named = {}
  for _, l in ipairs(rules and limits.ofQueue() or EMPTY) do
    named[l.name] = true
  end
  for _, name in ipairs(names or EMPTY) do
    if not named[name] and open(name).rules == CLOSED then
      return { outcome = "no_limit", reason = name }
    end
  end
  return nil
end

-- change takes the queue out of its limits, and puts it under the named ones. Its running messages go with it.
function limits.change(names)
  if pack(rules and rules.limits or false) == pack(names or false) then
    return
  end
  local before, wanted = rules and limits.ofQueue() or EMPTY, {}
  for _, name in ipairs(names or EMPTY) do
    wanted[name] = true
  end
  groups.recountRunning()
  for _, l in ipairs(before) do
    if not wanted[l.name] then
      setMember(l, false)
      places.leave(l)
      groupPlaces.leave(l)
      misses.leave(l)
    end
  end
  for name in pairs(wanted) do
    setMember(open(name), true)
  end
  call.ownLimits = nil
  groups.recheckAll()
end

-- saveLimit {name, rules}: creates or replaces a limit. It needs no queue. Outcomes: created, ok.
function operations.saveLimit(o)
  local l = open(o.name)
  local outcome = l.rules == CLOSED and "created" or "ok"
  l.rules = o.rules
  stored:set(pack(o.name, "rules"), o.rules)
  limits.revise(l)
  for name in pairs(limits.queuesOf(l)) do
    wake(name)
  end
  return { outcome = outcome }
end

-- deleteLimit {name}: needs no queue. It is repeated while its outcome is `more`, as a limit may remember
-- many groups. Other outcomes: ok, no_limit, and limit_in_use, with a queue that names it as the `reason`.
function operations.deleteLimit(o)
  local l = open(o.name)
  local member = next(limits.queuesOf(l))
  if member then
    return { outcome = "limit_in_use", reason = member }
  elseif l.rules == CLOSED then
    return { outcome = "no_limit" }
  end
  l.now, l.rules = NEVER - 1, CLOSED -- by then all that it remembers has run out
  limitRate.forgetOld(l)
  groupPlaces.update(l)
  l.now = now + l.state.skewMs
  limits.save(l)
  call.limits[o.name] = nil
  if l.state.oldestUse or l.state.oldestGroupUse then
    return { outcome = "more" }
  end
  stored:set(pack(o.name, "rules"), false)
  stored:set(l.stateField, false)
  return { outcome = "ok" }
end
