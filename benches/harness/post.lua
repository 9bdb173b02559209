-- For wrk: POST the JSON on standard input, and finish with one JSON line.
local body

function setup(thread)
  body = body or io.read("*a")
  thread:set("payload", body)
end

function init()
  wrk.method = "POST"
  wrk.body = payload
  wrk.headers["Content-Type"] = "application/json"
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format(
    '{"requests_per_s":%f,"p99_ms":%f,"errors":%d}\n',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
