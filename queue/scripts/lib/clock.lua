-- A queue has no timer of its own. It stores when it must next be swept, and gateways call it then.

-- deadline turns a length of time, in which 0 means no limit, into a time.
function clock.deadline(start, ms)
  return ms > 0 and start + ms or NEVER
end

function clock.sweepAt(at)
  if at < queue.sweepAt then
    queue.sweepAt = max(at, now)
  end
end

-- watch asks for the sweeps that lead up to a lease's deadline. Near it they come every heartbeat,
-- so a sweep that comes later than that proves that the store or every gateway was away.
function clock.watch(deadline)
  local sweepAt, nextHeartbeat = queue.sweepAt, now + call.heartbeatMs
  if sweepAt > nextHeartbeat or sweepAt > deadline then
    clock.sweepAt(min(deadline, max(deadline - call.renewedLeaseMs, nextHeartbeat)))
  end
end

-- askAgainAt tells the gateway when a demand for leases that was not met is worth repeating.
function clock.askAgainAt(at)
  reply.askAt = min(reply.askAt or NEVER, at)
end
