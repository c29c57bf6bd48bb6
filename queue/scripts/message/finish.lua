-- finish is the one place where a message ends. The ending is one of:
--
--   done        it was acked, and goes to the history
--   superseded  a newer message of its key displaced it, and it goes to the history
--   merged      its payload is now inside the first message of its key
--   deleted     it was erased on request
--   dead        it was given up, for the reason given, and is kept until it is replayed or deleted
--
-- A message that comes dead from a backup has no reason, and is not news.
function state.finish(m, ending, reason)
  state.leave(m)
  if m[PLACE] > 0 then
    line.leave(m)
  end

  if ending == "dead" then
    m[UPDATED_AT] = now
    state.move(m, "dead", now)
    if reason then
      queue.died = queue.died + 1
    end
    -- The death of an event raises none, or two queues could feed each other for ever.
    if reason and not notes(m).event then
      outbox.add({ type = "message.dead", messageId = m[ID], key = m[KEY], reason = reason })
    end
    return
  end

  messages:set(m[ID], false)
  if ending == "done" then
    queue.acked = queue.acked + 1
  elseif ending == "deleted" then
    queue.deleted = queue.deleted + 1
  end
  if rules.dedupeMs > 0 and (ending == "done" or ending == "merged") then
    dedupe.remember(m[ID], rules.dedupeMs)
  end
  if ending == "done" or ending == "superseded" then
    history.add(m)
  else
    payloads.remove(m[PAYLOAD_ID])
  end
end
