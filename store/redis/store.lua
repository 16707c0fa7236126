-- The keys, after the prefix:
--
--   format        string      the format version
--   thread:KEY    hash        each entry under its position, "last", and the row in the
--                             index: "head", "position" and the "scopes" that list it
--   index:SCOPE   sorted set  positions, which end in the thread's key, in byte order
--   notes         hash        the notes
--   note-keys     sorted set  their keys, in byte order
local prefix = KEYS[1]

local function claim_format(version)
  local stored = redis.call('GET', prefix .. 'format')
  if not stored then
    redis.call('SET', prefix .. 'format', version)
  end
  return stored or version
end

local function last_seq(thread)
  return tonumber(redis.call('HGET', thread, 'last') or 0)
end

local function unlist(thread)
  local position, scopes = unpack(redis.call('HMGET', thread, 'position', 'scopes'))
  for scope in string.gmatch(scopes or '', '%S+') do
    redis.call('ZREM', prefix .. 'index:' .. scope, position)
  end
end

-- Empty data is a tombstone, and an empty head leaves the index as it is.
local function append_entry(key, seq, data, head, position, scopes)
  local thread = prefix .. 'thread:' .. key
  if tonumber(seq) ~= last_seq(thread) + 1 then
    return 0
  end
  if data == '' then
    unlist(thread)
    redis.call('UNLINK', thread)
  end
  -- A server that is out of memory refuses a script only at its first write.
  redis.call('HSET', thread, seq, data, 'last', seq)
  if head ~= '' then
    unlist(thread)
    redis.call('HSET', thread, 'head', head, 'position', position, 'scopes', scopes)
    for scope in string.gmatch(scopes, '%S+') do
      redis.call('ZADD', prefix .. 'index:' .. scope, 0, position)
    end
  end
  return 1
end

local function read_entries(key, before, limit)
  local thread, found = prefix .. 'thread:' .. key, {}
  local newest = math.min(last_seq(thread), tonumber(before) - 1)
  for n = newest, newest - tonumber(limit) + 1, -1 do
    local seq = string.format('%d', n)
    local data = redis.call('HGET', thread, seq)
    if not data then
      break
    end
    found[#found + 1] = seq
    found[#found + 1] = data
  end
  return found
end

local function hex(bytes)
  return string.format(string.rep('%02x', #bytes), string.byte(bytes, 1, -1))
end

local function list_heads(scope, below, limit)
  local index, heads = prefix .. 'index:' .. scope, {}
  for _, position in ipairs(redis.call('ZREVRANGEBYLEX', index, '(' .. below, '-', 'LIMIT', 0, limit)) do
    -- There is none if the server has evicted the thread.
    heads[#heads + 1] = redis.call('HGET', prefix .. 'thread:' .. hex(string.sub(position, 9)), 'head') or nil
  end
  return heads
end

local function put_note(key, value)
  redis.call('HSET', prefix .. 'notes', key, value)
  return redis.call('ZADD', prefix .. 'note-keys', 0, key)
end

local function delete_note(key)
  redis.call('HDEL', prefix .. 'notes', key)
  return redis.call('ZREM', prefix .. 'note-keys', key)
end

local function list_notes(from, to, limit)
  local found = {}
  for _, key in ipairs(redis.call('ZRANGEBYLEX', prefix .. 'note-keys', from, to, 'LIMIT', 0, limit)) do
    found[#found + 1] = key
    found[#found + 1] = redis.call('HGET', prefix .. 'notes', key)
  end
  return found
end
