-- For wrk: sends each line of a file as a request's body, in turn, and prints decisions a second, p50, p99 and errors.
local requests, sent = {}, 0

function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", "/v1/events", { Authorization = "Bearer bench" }, body)
  end
end

function request()
  sent = sent % #requests + 1
  return requests[sent]
end

function done(summary, latency)
  local errors = summary.errors.status + summary.errors.read + summary.errors.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99), errors)
end
