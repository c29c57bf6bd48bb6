-- The places of a limit, over all groups. A free place is reserved for the queue that has waited longest, and
-- that queue is woken. Otherwise the queue that freed it would always take it again, in the same call.
--
-- state.users has {held, wanted, reserved, reservedUntil, turn} for each queue that has leases or waits.
local RESERVED_MS = 1000 -- after this a queue is taken to have no consumer left for the place

places.RESERVED_MS = RESERVED_MS

local NO_USER = { held = 0, wanted = 0, reserved = 0 }

local function userOf(l)
  return l.state.users[call.queue] or NO_USER
end

local function edit(l)
  local user = l.state.users[call.queue] or { held = 0, wanted = 0, reserved = 0, reservedUntil = 0, turn = 0 }
  l.state.users[call.queue] = user
  limits.save(l)
  return user
end

function places.report(l)
  if userOf(l).held ~= queue.unacked then
    edit(l).held = queue.unacked
  end
end

function places.leave(l)
  l.state.users[call.queue] = nil
  limits.save(l)
end

local function unused(l)
  local count = l.rules.concurrency
  for _, user in pairs(l.state.users) do
    count = count - user.held
  end
  return count
end

function places.isAnyUnused(l)
  return unused(l) > 0
end

local function free(l)
  return min(unused(l), l.rules.rateLimit - l.state.rateUsed)
end

function places.isContended(l)
  for name, user in pairs(l.state.users) do
    if name ~= call.queue and user.wanted > 0 then
      return true
    end
  end
  return false
end

-- review ends the reservations that have run out. It gives the names of the queues that want more, and what is spare.
local function review(l)
  local users, waiting, spare = l.state.users, {}, free(l)
  for name, user in pairs(users) do
    if user.reserved > 0 and user.reservedUntil <= l.now then
      user.wanted, user.reserved = 0, 0
      misses.note(l, name)
      limits.save(l)
    end
    spare = spare - user.reserved
    if user.wanted > user.reserved then
      waiting[#waiting + 1] = name
    elseif user.wanted == 0 and user.held == 0 then
      users[name] = nil
    end
  end
  return waiting, spare
end

-- reserve gives a queue up to that many places, and says how many.
local function reserve(l, name, most)
  local user = l.state.users[name]
  -- More places do not make a reservation last longer, or an absent queue could gather them all.
  if user.reserved == 0 then
    local keepMs = misses.takeKeepMs(l, name)
    user.reservedUntil = l.now + keepMs
    if keepMs > RESERVED_MS then
      user.wanted = 1 -- no more than that may stand idle for long
    end
  end
  local given = min(most, user.wanted - user.reserved)
  user.reserved, user.turn = user.reserved + given, limits.nextSerial(l)
  wake(name)
  return given
end

-- update ends the reservations that have run out, and deals the spare places out to the waiting queues in turn.
function places.update(l)
  local users = l.state.users
  local waiting, spare = review(l)
  if spare > 0 and #waiting > 1 then
    table.sort(waiting, function(a, b) return users[a].turn < users[b].turn end)
  end
  while spare > 0 and #waiting > 0 do
    local portion, stillWaiting = max(1, math.floor(spare / #waiting)), {}
    for _, name in ipairs(waiting) do
      if spare > 0 then
        spare = spare - reserve(l, name, min(portion, spare))
      end
      if users[name].wanted > users[name].reserved then
        stillWaiting[#stillWaiting + 1] = name
      end
    end
    waiting = stillWaiting
  end
end

-- want keeps a queue's turn if it has been waiting, and otherwise puts it at the back.
local function want(l, wanted, reserved)
  local before = userOf(l)
  if wanted == before.wanted and reserved == before.reserved then
    return
  end
  local user = edit(l)
  if user.wanted == 0 then
    user.turn = limits.nextSerial(l)
  end
  user.wanted, user.reserved = wanted, reserved
end

-- claim says how many of the wanted places the queue may take now.
function places.claim(l, wanted)
  want(l, wanted, min(wanted, userOf(l).reserved))
  if userOf(l).reserved > 0 then
    edit(l).reservedUntil = l.now + RESERVED_MS -- it has come for them, however late
  end
  places.update(l)
  return max(0, min(userOf(l).reserved, free(l)))
end

-- await ends the queue's reservation, and has it wait for that many places.
function places.await(l, wanted)
  want(l, wanted, 0)
end

function places.keepOne(l, ms)
  want(l, 1, 1)
  edit(l).reservedUntil = l.now + max(ms, misses.takeKeepMs(l, call.queue))
end

-- nextDueAt is when a reservation runs out.
function places.nextDueAt(l)
  local at = NEVER
  for _, user in pairs(l.state.users) do
    if user.reserved > 0 then
      at = min(at, user.reservedUntil)
    end
  end
  return at
end
