-- Nothing is atomic across queues. So an event waits in the queue where it arose, until a
-- gateway has published it to the queue that `notify` names, and a report until it is in the queue that `then` names.
local events = store.index("events") -- (time, serial, event)
local reports = store.index("reports") -- (time, serial, report)

local TASK_RETRY_MS = 1000

-- offerTasks tells the gateway that the outbox is not empty or a schedule is due. The offer is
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

function outbox.report(report)
  reports:add(pack(now, nextSerial(), report))
  outbox.offerTasks()
end

function outbox.sweep()
  if events:firstRank() < NEVER or (rules.upgraded and reports:firstRank() < NEVER) then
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

-- reported {entries}: the same for reports.
function operations.reported(o)
  for _, entry in ipairs(rules.upgraded and o.entries or EMPTY) do
    local _, _, report = unpackValues(entry)
    local answer = report.result and report.result.answer
    payloads.remove(answer and answer.payloadId or "")
    reports:remove(entry)
  end
  return { outcome = "ok" }
end
