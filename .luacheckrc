-- Redis runs Lua 5.1, and gives scripts these names.
std = "lua51"
read_globals = { "redis", "cmsgpack", "KEYS", "ARGV" }
max_line_length = 120
exclude_files = { "**/node_modules" }

-- The state machine's files are joined after these two, whose locals are thus their globals.
local shared = {}
for _, file in ipairs({ "queue/scripts/lib/records.lua", "queue/scripts/lib/shared.lua" }) do
  for names in io.open(file):read("*a"):gmatch("\nlocal ([%w_, ]+)") do
    for name in names:gsub("^function", ""):gmatch("[%w_]+") do
      shared[#shared + 1] = name
    end
  end
end
files["queue/scripts"] = { globals = shared }

-- The Redis store puts the script that it runs into a function of this name.
files["queue/redis/runner.lua"] = { read_globals = { "define" } }
