-- Turns records into MessagePack and back, by the layouts in records.lua.
local SHORT_ARRAY, LONG_ARRAY = 0x90, 0xdc

function encoding.encode(layout, record)
  return pack({ layout.toValues(record) })
end

-- cmsgpack builds an array one value at a time, so the array's header is skipped instead.
local function valuesOf(packed)
  local header = string.byte(packed, 1)
  if header == LONG_ARRAY then
    return unpackValues(string.sub(packed, 4))
  elseif header > SHORT_ARRAY and header < SHORT_ARRAY + 16 then
    return unpackValues(string.sub(packed, 2))
  end
  error("this is not a record")
end

function encoding.decode(layout, packed)
  return layout.fromValues(valuesOf(packed))
end

function encoding.decodeMessage(packed)
  return { valuesOf(packed) }
end

-- A sequence is the values of several records, one after another.
function encoding.packItem(layout, record)
  return pack(layout.toValues(record))
end

function encoding.itemsOf(layout, values)
  local items = {}
  for first = 1, #values, layout.length do
    items[#items + 1] = layout.fromValues(unpack(values, first, first + layout.length - 1))
  end
  return items
end

function encoding.unpackItems(layout, sequence)
  return encoding.itemsOf(layout, { unpackValues(sequence) })
end

-- append adds a record to a packed sequence, and keeps only the last `limit`.
function encoding.append(layout, sequence, record, limit)
  local item = pack(layout.toValues(record))
  if sequence == "" then
    return item
  end
  local values = { unpackValues(sequence) }
  local surplus = #values - (limit - 1) * layout.length
  if surplus > 0 then
    return pack(unpack(values, surplus + 1)) .. item
  end
  return sequence .. item
end

-- The rules of an upgraded queue begin with a byte that is not MessagePack: see settings.upgrade.
function encoding.encodeRules(r)
  return (r.upgraded and records.UPGRADED_MARK or "") .. pack(r)
end

function encoding.isUpgraded(packedRules)
  return #packedRules > 1 and string.sub(packedRules, 1, 1) == records.UPGRADED_MARK
end

function encoding.decodeRules(packed)
  return (unpackValues(encoding.isUpgraded(packed) and string.sub(packed, 2) or packed))
end

-- The embedded store gives this in place of a value that fails its checksum: see scripts.Damaged.
function encoding.isDamaged(value)
  return value == "\193"
end
