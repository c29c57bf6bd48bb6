-- A queue's settings are stored twice: as the JSON that users see, and as the `rules` that scripts read.

local function setSettings(o)
  rules = o.rules
  meta:set("rules", pack(rules))
  meta:set("settings", o.settings)
end

-- declare {settings, rules}: creates the queue unless it exists.
-- Outcomes: created, declared, store_full.
function operations.declare(o)
  if queue then
    return { outcome = "declared" }
  end
  if store.isFull() then
    return { outcome = "store_full" }
  end
  queue = {
    createdAt = now, configuredAt = now, writtenAt = 0, sweepAt = NEVER, graceUntil = 0,
    serial = 0, revision = now, restoredFrom = "", rateFreeAt = 0, rateUsed = 0,
    ready = 0, blocked = 0, delayed = 0, unacked = 0, dead = 0, done = 0, doneBytes = 0,
    seen = 0, targets = 0, schedules = 0,
    published = 0, delivered = 0, acked = 0, requeued = 0, deleted = 0, updated = 0, failed = 0, died = 0,
  }
  storedState = encoding.encode(records.queue, queue) -- from which its trends start
  setSettings(o)
  return { outcome = "created" }
end

local function configure(o)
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
-- Outcomes: ok, changed.
function operations.configure(o)
  if meta:get("settings") ~= o.expected then
    return { outcome = "changed" }
  end
  return configure(o)
end

-- restoreSettings {settings, rules, backupId}: replaces the settings at the start and at the end of a restore.
-- Outcomes: ok, or restored if a restore of that backup has already ended here.
function operations.restoreSettings(o)
  if queue.restoredFrom == o.backupId then
    return { outcome = "restored" }
  end
  if not o.rules.restoring then
    queue.restoredFrom = o.backupId
  end
  return configure(o)
end

-- drop {}: deletes the queue and all that it holds. It is the last operation of its call.
function operations.drop()
  store.drop()
  queue, rules = nil, nil
  return { outcome = "ok" }
end

-- touch {}: does nothing. Like any operation, it tells whether the queue exists, after any sweep that is due.
function operations.touch()
  return { outcome = "ok" }
end
