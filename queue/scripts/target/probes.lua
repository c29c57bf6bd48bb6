-- Which message probes a target that is down, and when. The back-off suits an outage. But an answer
-- such as 404 may be about the message, and then the others should not wait for it.
local SHORTEST_GAP_MS, LONGEST_GAP_MS, GAP_PER_MISS_MS = 200, 3000, 20
local MAX_SEARCHED = 200 -- in one call

-- plan allows an early probe with a message that has not been tried. They slow down as the misses
-- add up, since that makes an outage ever more likely.
function probes.plan(c)
  c.earlyProbeAt = now + min(LONGEST_GAP_MS, max(SHORTEST_GAP_MS, c.unreached * GAP_PER_MISS_MS))
end

local function firstReady(limit)
  return (state.nextReady(min(state.available(), limit)))
end

-- bringToFront sends the messages before one to the back. Where priorities or groups decide that is not
-- enough, so the grant is told which message to lease.
local function bringToFront(ready, position)
  for i = 1, position - 1 do
    state.move(ready[i], "ready", 0)
  end
  call.probe = queue.grouped > 0 and ready[position] or nil
end

-- While a single message has caused every failure, any other may probe at once.
local function hasOtherThanSuspect(c)
  local ready = firstReady(2)
  local position = ready[1] and ready[1][ID] == c.suspect and 2 or 1
  if ready[position] then
    bringToFront(ready, position)
  end
  return ready[position] ~= nil
end

-- findUntried brings to the front a message that has not missed since the target's last success.
local function findUntried(c)
  local ready = firstReady(MAX_SEARCHED)
  for i, m in ipairs(ready) do
    if (notes(m).missedAt or 0) <= c.succeededAt then
      bringToFront(ready, i)
      return true
    end
  end
  if #ready < state.leasable() then
    bringToFront(ready, #ready + 1) -- so that the next search meets others
  end
  return false
end

-- mayGoEarly reports whether a probe may go though the back-off is not over.
function probes.mayGoEarly(c)
  if not c.down or c.unsettled then
    return false
  elseif c.suspect then
    return hasOtherThanSuspect(c)
  elseif not c.earlyProbeAt then
    return false
  elseif now < c.earlyProbeAt then
    clock.askAgainAt(c.earlyProbeAt)
    return false
  elseif findUntried(c) then
    return true
  end
  probes.plan(c)
  consumers.save(c)
  if state.leasable() > MAX_SEARCHED then
    clock.askAgainAt(c.earlyProbeAt)
  end
  return false
end

-- choose is for a probe that is due anyway. It too goes to an untried message, if there is one.
function probes.choose(c)
  if c.earlyProbeAt and not c.unsettled then
    findUntried(c)
  end
end
