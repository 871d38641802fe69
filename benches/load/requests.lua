-- Requests for wrk, of the kind that its first argument names. Each has text that no cache has
-- seen. The second argument is a pause between requests, in milliseconds.

local function text(words)
  local pieces = {}
  for index = 1, words do
    pieces[index] = string.format("%x", math.random(0x10000, 0xfffff))
  end
  return table.concat(pieces, "+")
end

local kinds = {}

function kinds.light()
  return wrk.format("GET", "/envoy/item?ref=mail&id=" .. math.random(1e9))
end

function kinds.browser()
  return wrk.format("GET", "/envoy/search?q=" .. text(3), {
    ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    ["Accept"] = "text/html,application/xhtml+xml,*/*;q=0.8",
    ["Referer"] = "https://shop.example/cart",
    ["Cookie"] = "session=" .. text(6) .. "; consent=" .. string.rep("analytics.", 100),
  })
end

function kinds.form()
  return wrk.format("POST", "/envoy/comment", nil, "text=" .. text(6700))
end

-- The costliest that the limits allow: a long name, which each window repeats, over dense text.
function kinds.costly()
  local dense = text(21000):gsub("[+a-c]", "!")
  return wrk.format("POST", "/envoy/comment", nil, string.rep("n", 24) .. "=" .. dense)
end

local upload
function kinds.upload()
  upload = upload or wrk.format("PUT", "/envoy/photo", {["Content-Type"] = "image/png"},
    string.rep("\254", 8 * 2 ^ 20))
  return upload
end

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  request = kinds[arguments[1]]
  pause = tonumber(arguments[2])
  refused = 0
end

function delay()
  return pause
end

function response(status)
  if status ~= 200 and status ~= 403 then
    refused = refused + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    "%7.0f a second, p50 %7.2f ms, p99 %7.2f ms; of %d, %d shed and %d failed",
    summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    summary.requests, threads[1]:get("refused"),
    errors.connect + errors.read + errors.write + errors.timeout))
end
