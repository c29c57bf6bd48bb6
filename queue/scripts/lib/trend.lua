-- A trend is samples of the queue's totals at the start of each period. Totals change only
-- in calls, so the first write in a period knows them, and an idle queue needs no samples.

local function sample(field, periodMs, periods)
  local start = now - now % periodMs
  if queue.writtenAt >= start then
    return
  end
  local before = encoding.decode(records.queue, storedState)
  local totals = {
    at = start, published = before.published, acked = before.acked, failed = before.failed,
    backlog = before.ready + before.delayed + before.unacked,
  }
  local samples = meta:get(field) or ""
  meta:set(field, encoding.append(records.sample, samples, totals, periods + 1))
end

-- record runs before the queue's new state is set.
function trend.record()
  for _, span in ipairs(records.spans) do
    sample(span.field, span.periodMs, span.periods)
  end
end
