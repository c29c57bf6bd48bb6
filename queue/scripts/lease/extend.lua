-- The ways in which a lease goes on.

-- extend {ms, usualLength}: the lease ends `ms` from now, or never without it, whoever was renewing it.
-- With usualLength it gets its first length again, and is never shortened. A followed lease gets
-- no deadline until it is no longer followed.
operations.extend = leases.forHolder(function(m, o, c)
  if runs.isFollowed(m) and not o.follower then
    if not o.usualLength then
      runs.of(m).extendedUntil = clock.deadline(now, o.ms or 0)
      messages:set(m[ID], m)
    end
    return state.receipt("ok", m, NEVER)
  end
  if runs.isFollowed(m) then
    runs.unfollow(m)
    m[RENEWED] = false
  end
  if o.usualLength and m[RENEWED] and not c.revision then
    return -- a socket's lease has no end
  end
  m[RENEWED] = false
  if o.usualLength then
    leases.setDeadline(m, max(m[RANK], clock.deadline(now, notes(m).later or rules.visibilityMs)))
  else
    leases.setDeadline(m, clock.deadline(now, o.ms or 0))
  end
end)

local function canLeaseAgain(m)
  local isLeasable = m[STATE] == "ready" and not m[BLOCKED] and queue.unacked < rules.maxHeld
  return isLeasable and (not rules.limits or limits.hasPlaceFor(m))
end

-- retake gives a lost lease back to its holder, whose work has gone on meanwhile.
local function retake(m)
  local c = consumers.named(m[CONSUMER_ID])
  if not canLeaseAgain(m) or ((c.cap or 0) > 0 and c.held >= c.cap) then
    return state.receipt("no_room", m)
  end
  leases.begin(m, c, m[TOKEN])
  consumers.save(c)
  return state.receipt("ok", m)
end

-- renew {id, token, working}: the holder's gateway is alive. A lease that was extended keeps its
-- own deadline, though never one that would end it in the middle of a push. A holder that is
-- still `working` gets back a lease that was lost because its renewal came late.
-- Outcomes: ok, followed, no_room, no_message, not_leased, lease_lost.
function operations.renew(o)
  local m = messages:get(o.id)
  local refusal = leases.refusal(m, o.token)
  if refusal then
    local wasLost = m and m[STATE] == "ready" and m[TOKEN] == o.token and attempts.last(m).verdict == "lost"
    return o.working and wasLost and retake(m) or refusal
  end
  if runs.isFollowed(m) then
    return { outcome = "followed" } -- only its follower renews it
  elseif notes(m).unanswered == "lost" then
    unanswered.forget(m, consumers.holderOf(m))
    m[RENEWED] = true
  elseif notes(m).unanswered then
    return { outcome = "ok" } -- this renewal set out before the push was cut off
  end
  local deadline = now + call.renewedLeaseMs
  if m[RENEWED] or (m[RANK] < deadline and consumers.holderOf(m).revision) then
    leases.setDeadline(m, deadline)
  end
  return { outcome = "ok" }
end

-- adopt {id, token, consumerId, subscription}: a subscriber that has reconnected takes back a
-- lease that nobody else has taken meanwhile. Outcomes: ok, lease_lost.
function operations.adopt(o)
  local m, c = messages:get(o.id), consumers.named(o.consumerId)
  if not m or not o.token or m[TOKEN] ~= o.token or c.revision then
    return { outcome = "lease_lost" }
  end
  if m[STATE] == "unacked" then
    if consumers.holderOf(m).revision then
      return { outcome = "lease_lost" }
    elseif not m[RENEWED] or runs.isFollowed(m) then
      return { outcome = "ok" }
    end
    leases.freeSlot(m)
  elseif not canLeaseAgain(m) then
    return { outcome = "lease_lost" }
  end
  setNote(m, "adopter", o.subscription)
  leases.begin(m, c, o.token)
  consumers.save(c)
  return { outcome = "ok" }
end
