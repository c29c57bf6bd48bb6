-- retime {id, delayMs, runAt, toBack}: makes a waiting message due at the later of the two times.
-- Outcomes: ok, no_message, leased, dead, expires_first.
function operations.retime(o)
  local m = messages:get(o.id)
  if not m then
    return { outcome = "no_message" }
  elseif m[STATE] == "unacked" then
    return state.receipt("leased", m)
  elseif m[STATE] == "dead" then
    return state.receipt("dead", m)
  end

  local at = max(o.runAt, now + o.delayMs)
  if expiry.comesFirst(notes(m), at) then
    return state.receipt("expires_first", m)
  end

  if notes(m).since then
    setNote(m, "hurried", true)
    messages:set(m[ID], m)
  end
  -- A ready message that is to run now keeps its turn, unless it is sent to the back.
  if m[STATE] ~= "ready" or at > now or o.toBack then
    if notes(m).expireAfterMs then
      state.leave(m)
      expiry.start(m, at)
    end
    state.enqueue(m, at)
  end
  return state.receipt("ok", m)
end
