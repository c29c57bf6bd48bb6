-- ack {id, token, verdict, status, response, advice, answer, payloadAt}: unacked -> done. A lease that expired
-- or was lost can still be acked, until its message is leased again.
-- Outcomes: done, no_message, not_leased, lease_lost.
local DONE_AT_FIRST_DELIVERY = { outcome = "done", deliveries = 1 }

function operations.ack(o)
  local m = messages:get(o.id)
  local refusal = leases.refusal(m, o.token)
  if not refusal then
    local c = consumers.holderOf(m)
    if c.revision then
      health.noteAnswer(c, m, o, true)
      health.noteSuccess(c, m)
      unanswered.noteRunTime(c, m, true)
    end
    leases.settle(m, o)
  elseif refusal.outcome == "not_leased" and o.token == m[TOKEN] then
    m[UPDATED_AT], m[TOKEN] = now, ""
    if o.answer and notes(m).keepResult then
      results.noteAnswer(m, o)
    end
    attempts.log(m, o.verdict, o.status, o.response)
  else
    return refusal
  end
  state.finish(m, "done")
  return m[DELIVERIES] == 1 and DONE_AT_FIRST_DELIVERY or { outcome = "done", deliveries = m[DELIVERIES] }
end
