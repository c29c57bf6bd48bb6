-- Gateways work out a schedule's times from its spec, which is opaque here. They name the
-- revision and the time that they read, so that each run fires once.
local MAX_SCHEDULES = 1000

local stored = store.hash("schedules", unpackValues, pack) -- name -> {name, spec, revision, nextAt, lastId, lastAt}
local timetable = store.index("timetable") -- (next run, name)

local function setNextRun(schedule, nextAt)
  if schedule.nextAt then
    timetable:remove(pack(schedule.nextAt, schedule.name))
  end
  schedule.nextAt = nextAt
  if nextAt then
    timetable:add(pack(nextAt, schedule.name))
    clock.sweepAt(nextAt)
  end
end

function schedules.sweep()
  local nextRun = timetable:firstRank()
  if nextRun <= now then
    outbox.offerTasks()
  else
    clock.sweepAt(nextRun)
  end
end

-- saveSchedule {name, spec, nextAt, keepNextAt, upgrades}. Outcomes: created, ok, too_many.
function operations.saveSchedule(o)
  if o.upgrades then
    settings.upgrade()
  end
  local schedule = stored:get(o.name)
  local outcome = schedule and "ok" or "created"
  if not schedule then
    if queue.schedules >= MAX_SCHEDULES then
      return { outcome = "too_many" }
    end
    queue.schedules = queue.schedules + 1
    schedule = { name = o.name }
  end
  schedule.spec, schedule.revision = o.spec, nextSerial()
  if not (o.keepNextAt and schedule.nextAt) then
    setNextRun(schedule, o.nextAt)
  end
  stored:set(o.name, schedule)
  return { outcome = outcome }
end

-- deleteSchedule {name}. Outcomes: ok, no_schedule.
function operations.deleteSchedule(o)
  local schedule = stored:get(o.name)
  if not schedule then
    return { outcome = "no_schedule" }
  end
  setNextRun(schedule, nil)
  stored:set(o.name, false)
  queue.schedules = queue.schedules - 1
  return { outcome = "ok" }
end

-- fire {id, payloadAt, key, notes, upgrades, name, revision, runAt, nextAt, mayOverlap}: publishes one run, or
-- skips it while the last is unsettled. A run that the queue refuses stays due.
-- Outcomes: ok, changed, or the refusal of the publish.
function operations.fire(o)
  local schedule = stored:get(o.name)
  if not schedule or schedule.revision ~= o.revision or schedule.nextAt ~= o.runAt then
    return { outcome = "changed" }
  end
  local last = schedule.lastId and messages:get(schedule.lastId)
  if o.mayOverlap or not last or last[STATE] == "dead" then
    local receipt = operations.publish({
      id = o.id, payloadAt = o.payloadAt, key = o.key, notes = o.notes, upgrades = o.upgrades, delayMs = 0, skip = true,
    })
    if receipt.outcome ~= "created" and receipt.outcome ~= "skipped" then
      return receipt
    end
    schedule.lastId, schedule.lastAt = o.id, o.runAt
  end
  setNextRun(schedule, o.nextAt)
  stored:set(o.name, schedule)
  return { outcome = "ok" }
end
