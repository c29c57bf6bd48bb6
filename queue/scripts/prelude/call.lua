-- One call carries a batch of operations on one queue. ARGV[1] is the batch in
-- MessagePack; the other arguments are payloads, which are never decoded.
local pack, unpacked = cmsgpack.pack, cmsgpack.unpack
local min, max, byte, sub = math.min, math.max, string.byte, string.sub

local NEVER = 9007199254740991
local STEP = 500 -- the most that one sweep does of each kind of work

local op = {} -- every operation starts {name, message id or false, payload or false}
local target, history, line, debounce, dedupe, rate, roster = {}, {}, {}, {}, {}, {}, {}

-- The definitions serve many calls in turn. What belongs to one call is a local
-- without a value, such as these, and begin.lua sets them all.
local KEYS, ARGV, run
local RENEWED_MS, PULSE, WATCH, GRACE
local now, nonce, minted, serverMaxBytes
local argument -- the position in ARGV of the payload that an operation was last given

-- What the call has learned that gateways must act on:
--   stirred  a message became ready or a slot came free
--   overdue  due messages are still among the delayed
--   chores   a schedule is due or an event waits
--   askAt    when a refused request for leases is worth repeating
local news = {}

local function mint()
  minted = minted + 1
  return nonce .. minted
end
