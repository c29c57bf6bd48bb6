local MAX_SCHEDULES = 1000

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

-- tasks {}: the `schedules` that are due, and the `events` that wait in the outbox.
function operations.tasks()
  reply.schedules = schedulesUpTo("(" .. pack(now + 1))
  reply.events = store.range("events", "-", "+", STEP)
end
