-- A call's dealings with its queue's limits, in order: refresh, claim and noteLease within a grant, and conclude.
local ASK_AGAIN_MS = 2000 -- a queue that waits for a place is woken, but a wake-up is only a hint
local MOVING_MS = 300000 -- a limit that has given no lease for this long is taken to be stuck

-- report tells the limits how many leases the queue has, in all and in each group whose count has changed.
local function report()
  for _, l in ipairs(limits.ofQueue()) do
    places.report(l)
    groupPlaces.report(l)
  end
  call.runningByGroup = {}
end

-- refresh brings the limits up to date with what the call has done, and with the time.
function limits.refresh()
  if queue then
    limits.noteRevisions()
    report()
  end
  for _, l in pairs(call.limits or EMPTY) do
    limitRate.forgetOld(l)
    groupPlaces.update(l)
  end
end

-- claim says how many of the wanted leases the limits allow now. It asks them in order, and stops at one that has
-- no place. That order keeps two queues from each waiting for a place that the other has reserved.
function limits.claim(wanted)
  local allowed, tightest = wanted, nil
  for i, l in ipairs(limits.ofQueue()) do
    local given = allowed > 0 and places.claim(l, allowed) or 0
    if given < allowed then
      allowed, tightest = given, i
    end
  end
  call.claim = { wanted = wanted, allowed = allowed, tightest = tightest }
  return allowed
end

function limits.noteLease(m)
  local group = notes(m).group
  call.leased = call.leased + 1
  if group then
    call.leasedByGroup[group] = (call.leasedByGroup[group] or 0) + 1
  end
end

-- hasPlaceFor is for a lease that was lost while its work went on. It has been counted against the rates.
function limits.hasPlaceFor(m)
  report()
  for _, l in ipairs(limits.ofQueue()) do
    if not places.isAnyUnused(l) or (notes(m).group and not groupPlaces.isAnyUnused(l, m[NOTES].group)) then
      return false
    end
  end
  return true
end

-- A queue whose limits are all busy with other queues would never find a place free in each at once. So while it
-- has nothing running, it keeps one place of each earlier limit, which costs the others no more than a run would.
local function keepsEarlierPlaces(tightest)
  local isMoving = tightest.now < (tightest.state.leasedAt or 0) + MOVING_MS
  return queue.unacked == 0 and isMoving and places.isContended(tightest)
end

-- endClaim gives back the places that were not used, and has the queue wait at the limit that held it back.
local function endClaim(claim, own)
  local tightest = own[claim.tightest]
  local stillWanted = 0
  if tightest and call.leased == claim.allowed then
    stillWanted = min(claim.wanted - claim.allowed, state.available())
  end
  for i, l in ipairs(own) do
    if stillWanted > 0 and i <= claim.tightest then
      misses.noteRefusal(l)
    end
    if stillWanted > 0 and i < claim.tightest and keepsEarlierPlaces(tightest) then
      places.keepOne(l, 2 * ASK_AGAIN_MS)
    else
      places.await(l, l == tightest and stillWanted or 0)
    end
  end
  if stillWanted > 0 then
    clock.askAgainAt(now + ASK_AGAIN_MS)
  end
end

-- conclude records the call's leases, and reserves what is free for those who wait.
function limits.conclude()
  local own = queue and limits.ofQueue() or EMPTY
  for _, l in ipairs(own) do
    limitRate.use(l)
    groupPlaces.noteLeases(l)
    misses.forgetOver(l)
  end
  if queue and call.claim then
    endClaim(call.claim, own)
  elseif queue and (rules.paused or state.available() == 0) then
    for _, l in ipairs(own) do
      places.await(l, 0)
    end
  end

  call.hasGranted = true
  limits.refresh()
  for _, l in pairs(call.limits or EMPTY) do
    places.update(l)
    if l.isMine then
      local dueAt = min(places.nextDueAt(l), groupPlaces.nextDueAt(l), limitRate.nextDueAt(l))
      clock.askAgainAt(max(now, dueAt - l.state.skewMs))
    end
  end
end
