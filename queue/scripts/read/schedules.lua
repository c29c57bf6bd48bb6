local MAX_SCHEDULES = 1000
local MAX_REPORT_BYTES = 4194304

local function schedulesUpTo(bound)
  return store.getAll("schedules", store.namesIn(store.range("timetable", "-", bound, MAX_SCHEDULES)))
end

-- schedules {name}: the `schedules`, or only the named one.
function operations.schedules(o)
  if o.name then
    reply.schedules = { store.get("schedules", o.name) or nil }
  else
    reply.schedules = schedulesUpTo("+")
  end
end

-- tasks {reportsAfter}: the `schedules` that are due, and the `events` and `reports` that wait in the outbox.
-- The body of each report follows the reply.
function operations.tasks(o)
  reply.schedules = schedulesUpTo("(" .. pack(now + 1))
  reply.events = store.range("events", "-", "+", STEP)
  reply.reports = {}
  local bodies, bytes = {}, 0
  local from = o.reportsAfter and "(" .. o.reportsAfter or "-"
  for i, entry in ipairs(store.range("reports", from, "+", STEP)) do
    local _, _, report = unpackValues(entry)
    reply.reports[i], bodies[i] = entry, results.bodyOf(report.result)
    bytes = bytes + #bodies[i]
    reply.hasMore = i == STEP or bytes >= MAX_REPORT_BYTES
    if reply.hasMore then
      break
    end
  end
  return bodies
end
