-- Redis runs Lua 5.1, and gives scripts these names.
std = "lua51"
read_globals = { "redis", "cmsgpack", "KEYS", "ARGV" }
max_line_length = 120
exclude_files = { "**/node_modules" }

-- The state machine's files are joined after lib/shared.lua, so its locals are their globals.
local shared = {}
for names in io.open("queue/scripts/lib/shared.lua"):read("*a"):gmatch("\nlocal ([%w, ]+)") do
  for name in names:gsub("^function", ""):gmatch("%w+") do
    shared[#shared + 1] = name
  end
end
files["queue/scripts"] = { globals = shared }

-- A record's fields are named as they are, even where a module has the same name.
files["queue/scripts/lib/records.lua"] = { ignore = { "431" } }

-- The Redis store puts the script that it runs into a function of this name.
files["queue/redis/runner.lua"] = { read_globals = { "define" } }
