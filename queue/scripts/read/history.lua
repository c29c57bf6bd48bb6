-- keptOn gives the messages of a page that are still kept, as {position, message}, in the order of reading.
local function keptOn(name, backwards)
  local contents, page = store.get("page-contents", name), store.get("pages", name)
  if not contents or not page then
    damaged("a page of the history is missing")
  end
  local values, kept = unpackValues(page), encoding.itemsOf(records.kept, unpackValues(contents))
  local found = {}
  for i, item in ipairs(kept) do
    found[backwards and #kept + 1 - i or i] = { position = item.position, message = pack(values[item.position]) }
  end
  return found
end

-- history {from, to, limit, backwards, withPayloads, page, afterPosition}: a stretch of the history, as
-- in messages.lua. A message's entry is its page's name and then its position. Of the named `page`,
-- only what comes after afterPosition is read.
function operations.history(o)
  local direction = o.backwards and -1 or 1
  local entries, packedMessages = {}, {}
  for _, name in ipairs(store.range("done", o.from, o.to, o.limit + 1, o.backwards)) do
    for _, kept in ipairs(keptOn(name, o.backwards)) do
      local isNew = name ~= o.page or (kept.position - o.afterPosition) * direction > 0
      if isNew and #entries < o.limit then
        table.insert(entries, name .. pack(kept.position))
        table.insert(packedMessages, kept.message)
      end
    end
    if #entries == o.limit then
      break
    end
  end
  return rows.give(o, entries, packedMessages)
end
