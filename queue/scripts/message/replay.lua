-- replay {id, page, position}: dead -> ready, with fresh attempts, at the back of its key's line.
-- Given a place in the history, it runs a copy of that done message instead.
-- Outcomes: ok, no_message, exists, unreadable, store_full.
function operations.replay(o)
  local m = messages:get(o.id)
  if m and (o.page or m[STATE] ~= "dead") then
    return state.receipt("exists", m)
  end
  if o.page then
    if store.isFull() then
      return { outcome = "store_full" }
    end
    m = history.copyOf(o.page, o.position)
  end
  if not m then
    return { outcome = "no_message" }
  end
  local bytes = payloads.of(m)
  if not bytes then
    return { outcome = "unreadable" }
  end

  if o.page then
    m[STATE], m[PAYLOAD_ID] = false, "" -- the history keeps the original
  end
  payloads.set(m, bytes, notes(m).form)
  attempts.reset(m)
  -- An old message must not be merged with, or displace, the key's latest news.
  if rules.quietMs > 0 then
    setNote(m, "sealed", true)
  end
  if rules.upgraded then
    state.leave(m)
    expiry.restart(m)
    results.forget(m[ID])
  end
  if notes(m).job then
    jobs.revive(m)
  end
  state.enqueue(m, now)
  return state.receipt("ok", m)
end
