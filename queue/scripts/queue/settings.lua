-- A queue's settings are stored twice: as the JSON that users see, and as the `rules` that scripts read.

local function setRules(newRules)
  rules = newRules
  meta:set("rules", encoding.encodeRules(rules))
end

-- A queue is upgraded when it first has a group, a priority, an expiry, a result or a limit. From then on its calls
-- bring the keys for these. The earlier release, which would ignore them, fails on its rules and changes nothing.
function settings.upgrade()
  if not rules.upgraded then
    needKeys(records.keyCounts.upgraded)
    local upgraded = copyOf(rules) -- other queues share the table
    upgraded.upgraded = true
    setRules(upgraded)
  end
end

local function setSettings(o)
  o.rules.upgraded = o.rules.upgraded or (rules and rules.upgraded)
  if o.rules.upgraded then
    needKeys(records.keyCounts.upgraded)
  end
  limits.change(o.rules.limits)
  setRules(o.rules)
  meta:set("settings", o.settings)
end

-- declare {settings, rules}: creates the queue unless it exists.
-- Outcomes: created, declared, no_limit, store_full.
function operations.declare(o)
  if queue then
    return { outcome = "declared" }
  end
  if store.isFull() then
    return { outcome = "store_full" }
  end
  local refusal = limits.refusal(o.rules.limits)
  if refusal then
    return refusal
  end
  queue = {
    createdAt = now, configuredAt = now, writtenAt = 0, sweepAt = NEVER, graceUntil = 0,
    serial = 0, revision = now, restoredFrom = "", rateFreeAt = 0, rateUsed = 0,
    ready = 0, blocked = 0, delayed = 0, unacked = 0, dead = 0, done = 0, doneBytes = 0,
    seen = 0, targets = 0, schedules = 0,
    published = 0, delivered = 0, acked = 0, requeued = 0, deleted = 0, updated = 0, failed = 0, died = 0,
    grouped = 0, limited = 0, plainTurn = 0, recheckUpTo = 0, limitsRevision = 0,
    results = 0, resultBytes = 0, openJobs = 0, expired = 0,
  }
  storedState = encoding.encode(records.queue, queue) -- from which its trends start
  setSettings(o)
  return { outcome = "created" }
end

local function configure(o)
  local refusal = limits.refusal(o.rules.limits)
  if refusal then
    return refusal
  end
  setSettings(o)
  queue.configuredAt = now
  if rules.rateLimit == 0 then
    queue.rateFreeAt = 0
  end
  call.mayHaveWork = true
  clock.sweepAt(now)
  return { outcome = "ok" }
end

-- configure {settings, rules, expected}: replaces the settings, if they are still those that the caller read.
-- Outcomes: ok, changed, no_limit.
function operations.configure(o)
  if meta:get("settings") ~= o.expected then
    return { outcome = "changed" }
  end
  return configure(o)
end

-- restoreSettings {settings, rules, backupId}: replaces the settings at the start and at the end of a restore.
-- Outcomes: ok, no_limit, or restored if a restore of that backup has already ended here.
function operations.restoreSettings(o)
  if queue.restoredFrom == o.backupId then
    return { outcome = "restored" }
  end
  local result = configure(o)
  if result.outcome == "ok" and not o.rules.restoring then
    queue.restoredFrom = o.backupId
  end
  return result
end

-- drop {}: deletes the queue and all that it holds. It is the last operation of its call.
function operations.drop()
  limits.change(nil)
  store.drop()
  queue, rules = nil, nil
  return { outcome = "ok" }
end

-- touch {}: does nothing. Like any operation, it tells whether the queue exists, after any sweep that is due.
function operations.touch()
  return { outcome = "ok" }
end
