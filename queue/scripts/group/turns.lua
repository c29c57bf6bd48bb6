-- Which ready messages go next: those of the highest priority first, and among them one from each group in turn.
--
-- A lineup is one group's part in that choice: {name, ranks, at, left, turn, room, limitName, count}. It has reached
-- position `at` of its ranks, has `left` messages of that rank, and `count` have been chosen.
-- That of the plain messages has no name.

local function newLineup(name, ranks, turn, room, limitName)
  return {
    name = name, ranks = ranks, at = 1, left = ranks[2], turn = turn, room = room, limitName = limitName, count = 0,
  }
end

local function rankOf(lineup)
  return lineup.ranks[lineup.at]
end

-- lineupsOf gives the first groups that have room, and limits those that it passes over.
-- It gives nil if there are too many of these for one call.
local function lineupsOf(count)
  local passed = 0
  while passed < STEP do
    local asked, lineups = count + passed, {}
    local names = groups.inTurn(asked)
    groupPlaces.load(names)
    for i = 1, #names do
      local name = names[i]
      local ranks, turn = groups.standingOf(name)
      local room, limitName = groupPlaces.room(name)
      if room > 0 then
        lineups[#lineups + 1] = newLineup(name, ranks, turn, room, limitName)
      else
        groupPlaces.await(name, limitName)
        passed = passed + 1
      end
      if #lineups == count then
        return lineups
      end
    end
    if #names < asked then
      return lineups
    end
  end
  return nil
end

-- insert puts a lineup behind those, from position `first` on, that go before it.
local function insert(lineups, first, lineup)
  local rank, i = rankOf(lineup), #lineups
  while i >= first do
    local other = lineups[i]
    if rankOf(other) < rank or (rankOf(other) == rank and other.turn < lineup.turn) then
      break
    end
    lineups[i + 1] = other
    i = i - 1
  end
  lineups[i + 1] = lineup
end

-- choose gives the lineup that each next message is to come from, and those that are left with no room.
-- It reads no message.
local function choose(lineups, count)
  local chosen, full = {}, {}
  for first = 1, count do
    local lineup = lineups[first]
    if not lineup then
      break
    end
    chosen[first] = lineup
    lineup.count, lineup.left, lineup.turn = lineup.count + 1, lineup.left - 1, queue.serial + first
    if lineup.left == 0 then
      lineup.at = lineup.at + 2
      lineup.left = lineup.ranks[lineup.at + 1]
    end
    if lineup.left and lineup.count < lineup.room then
      insert(lineups, first + 1, lineup)
    elseif lineup.left then
      full[#full + 1] = lineup
    end
  end
  return chosen, full
end

local function messagesOf(chosen)
  local entries = {}
  for i, lineup in ipairs(chosen) do
    if not lineup.entries then
      lineup.entries = lineup.name and groups.firstEntries(lineup.name, lineup.count) or state.firstPlain(lineup.count)
    end
    lineup.taken = (lineup.taken or 0) + 1
    entries[i] = lineup.entries[lineup.taken] or damaged("an index of ready messages is shorter than its count")
  end
  return state.messagesOf("ready", entries)
end

-- next gives the messages that go next, and fewer than that count if a limit holds some back. It also gives the
-- groups that those leases would fill, as {name, limitName}.
function groups.next(count)
  state.indexNewlyReady()
  local lineups = lineupsOf(count)
  if not lineups then
    call.cutShort = true
    return EMPTY, EMPTY
  end
  local plain = state.leasable() - queue.grouped
  if plain > 0 then
    insert(lineups, 1, newLineup(false, { records.PLAIN_RANK, plain }, queue.plainTurn, NEVER))
  end
  if #lineups == 0 and state.available() > 0 then
    damaged("the turns have fewer groups than there are")
  end
  local chosen, full = choose(lineups, count)
  return messagesOf(chosen), full
end
