-- A target's health is in its record, so every gateway holds off and probes as one.
-- `unreached` counts the pushes in a row that did not reach it, and `lapses` the later acks in a
-- row that never came. Three of either make it `down`: it then gets one push at a time, a probe.
-- These functions change the record, and their callers save it.
local STRIKES = 3
local FIRST_HOLD_MS, LONGEST_HOLD_MS = 1000, 30000

local function raise(c, kind)
  outbox.add({ type = "target." .. kind, target = c.id, reason = kind ~= "recovered" and c.lastError or "" })
end

-- Answers to pushes that were already under way do not lengthen a hold.
local function backOff(c)
  if now >= c.holdUntil then
    c.backoffMs = min(LONGEST_HOLD_MS, max(FIRST_HOLD_MS, c.backoffMs * 2))
    c.holdUntil = now + c.backoffMs
  end
end

-- pause holds the target for as long as it asked. If that is next to nothing, it gets the back-off.
function health.pause(c, ms)
  if ms < FIRST_HOLD_MS then
    backOff(c)
  end
  c.holdUntil, c.earlyProbeAt = max(c.holdUntil, now + ms), false
end

-- review decides whether the target is down, and reports a change.
local function review(c)
  c.unsettled = c.lapses >= STRIKES
  local down = c.unreached >= STRIKES or c.unsettled
  if down == c.down then
    return
  end
  c.down = down
  if not down then
    c.holdUntil, c.backoffMs, c.probe = 0, 0, false
  end
  if not c.gone then
    raise(c, down and "down" or "recovered")
  end
end

local function addStrike(c)
  review(c)
  if c.down then
    backOff(c)
  end
end

-- reset forgets a target's troubles, as any edit of it does.
function health.reset(c)
  local wasGone = c.gone
  c.unreached, c.unreachedAt, c.suspect = 0, 0, false
  c.lapses, c.holdUntil, c.backoffMs = 0, 0, 0
  review(c)
  c.gone, c.misconfigured = false, false
  if wasGone then
    raise(c, "recovered")
  end
end

function health.noteError(c, reason)
  c.lastError, c.lastErrorAt = reason, now
end

-- An answer to a push that is older than the last failure to reach the target proves nothing.
function health.noteAnswer(c, m, o, settled)
  if c.unreached > 0 and m[UPDATED_AT] >= c.unreachedAt then
    c.unreached, c.suspect = 0, false
  end
  if settled and c.lapses > 0 then
    c.lapses = 0
  end
  if c.down then
    review(c)
  end
  if o.status and not c.misconfigured then -- which keeps the advice that says how to mend it
    c.advice = o.advice or ""
  end
end

-- A followed run that has been found shows that its push arrived. It may last for days, so it is a probe no longer.
function health.noteRunning(c, m)
  if c.down then
    call.mayHaveWork = true
  end
  health.noteAnswer(c, m, EMPTY, false)
  if c.probe == m[ID] and not c.unsettled then
    c.probe = false
  end
end

-- predatesEdit reports whether a push went to the target as it was before its last edit.
function health.predatesEdit(c, m)
  return m[UPDATED_AT] < (c.editedAt or 0)
end

function health.noteSuccess(c, m)
  if m[UPDATED_AT] > c.succeededAt then
    c.succeededAt = m[UPDATED_AT]
  end
  -- A followed run may have begun long before the target asked for a pause.
  if c.backoffMs > 0 and not c.down and (m[UPDATED_AT] >= c.holdUntil or not runs.of(m)) then
    c.backoffMs = 0
  end
end

-- The suspect is the message that alone has failed to reach the target.
function health.noteNotReached(c, m, o)
  if not c.misconfigured then
    c.advice = o.advice or ""
  end
  c.unreached, c.unreachedAt = c.unreached + 1, now
  c.suspect = (c.unreached == 1 or c.suspect == m[ID]) and m[ID]
  if o.blameless then
    c.earlyProbeAt = false
  else
    probes.plan(c)
  end
  addStrike(c)
end

function health.noteLapse(c)
  c.lapses = c.lapses + 1
  health.noteError(c, "an accepted message was never settled through its lease URL")
  addStrike(c)
end

function health.noteGone(c)
  if not c.gone then
    c.gone = true
    raise(c, "gone")
  end
end

-- A misconfigured target is also gone, which keeps an older gateway from pushing to it.
function health.noteMisconfigured(c, reason, advice)
  if not c.misconfigured then
    c.gone, c.misconfigured, c.advice = true, true, advice or ""
    health.noteError(c, reason ~= "" and reason or c.advice)
    raise(c, "misconfigured")
  end
end

-- room gives the most leases that the target's health and rate allow now.
function health.room(c)
  if c.paused or c.gone or c.probe then
    return 0
  elseif c.down and c.cap > 0 and c.held >= c.cap then
    return 0 -- it is not worth looking for a probe
  end
  if now < c.holdUntil and not probes.mayGoEarly(c) then
    clock.askAgainAt(c.holdUntil)
    return 0
  elseif c.down and now >= c.holdUntil then
    probes.choose(c)
  end
  local room = c.down and 1 or NEVER
  if c.rateLimit > 0 then
    local usedBefore = c.rateUsed
    room = min(room, rate.room(rate.ofTarget(c)))
    if c.rateUsed ~= usedBefore then
      consumers.save(c)
    end
  end
  return room
end

-- rewind moves the target's times back with the clock.
function health.rewind(c, step)
  c.holdUntil = max(0, c.holdUntil - step)
  c.unreachedAt = max(0, c.unreachedAt - step)
  c.succeededAt = max(0, c.succeededAt - step)
  c.earlyProbeAt = c.earlyProbeAt and max(1, c.earlyProbeAt - step)
  c.editedAt = c.editedAt and max(1, c.editedAt - step)
  c.runEndedAt = c.runEndedAt and max(1, c.runEndedAt - step)
  if c.unansweredUntil and c.unansweredUntil < NEVER then
    c.unansweredUntil = max(1, c.unansweredUntil - step)
  end
end
