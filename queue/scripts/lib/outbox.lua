-- Nothing is atomic across queues. So an event waits in the queue where it arose, until a
-- gateway has published it to the queue that `notify` names.
local events = store.index("events") -- (time, serial, event)

local TASK_RETRY_MS = 1000

-- offerTasks tells the gateway that an event waits or a schedule is due. The offer is
-- repeated until the work is done, in case that gateway dies.
function outbox.offerTasks()
  reply.hasTasks = true
  clock.sweepAt(now + TASK_RETRY_MS)
end

function outbox.add(event)
  if rules.notify ~= "" then
    events:add(pack(now, nextSerial(), event))
    outbox.offerTasks()
  end
end

function outbox.sweep()
  if events:firstRank() < NEVER then
    outbox.offerTasks()
  end
end

-- notified {entries}: these events are stored in their queue, and can leave the outbox.
function operations.notified(o)
  for _, entry in ipairs(o.entries) do
    events:remove(entry)
  end
  return { outcome = "ok" }
end
