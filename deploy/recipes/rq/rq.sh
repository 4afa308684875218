#!/bin/sh
# jobs [QUEUE...]  prints the jobs that wait, are due or run
# busy             prints the jobs that run on the server TIDEMARK_SERVER_NAME
# stop             has that server's workers finish their jobs and exit
set -eu
: "${REDIS_URL:?set it to the address of your Redis, such as redis://10.0.0.2:6379}"

# Redis runs a script as one step, so no job is counted twice or missed as it moves.
run() {
    script="$1"
    shift
    answer="$(redis-cli --no-auth-warning -e -u "$REDIS_URL" eval "$script" 0 "$@")" || {
        echo "$answer" >&2
        exit 1
    }
    echo "$answer"
}

of_the_server='
    local stopped, workers = "tidemark:stopped:" .. ARGV[1], {}
    for _, worker in ipairs(redis.call("smembers", "rq:workers")) do
        local host = redis.call("hget", worker, "hostname")
        if host and host:match("^[^.]*") == ARGV[1] then table.insert(workers, worker) end
    end
    if #workers == 0 and redis.call("exists", stopped) == 0 then
        return redis.error_reply("no RQ worker has the host name " .. ARGV[1])
    end'

case "${1:-}" in
jobs)
    shift
    run '
        local names, counted, jobs, now = ARGV, {}, 0, redis.call("time")[1]
        if #names == 0 then
            for _, key in ipairs(redis.call("smembers", "rq:queues")) do table.insert(names, key:sub(10)) end
        end
        for _, name in ipairs(names) do
            jobs = jobs + redis.call("llen", "rq:queue:" .. name) + redis.call("zcount", "rq:scheduled:" .. name, 0, now)
            counted[name] = true
        end
        for _, worker in ipairs(redis.call("smembers", "rq:workers")) do
            local job = redis.call("hget", worker, "current_job")
            if job and counted[redis.call("hget", "rq:job:" .. job, "origin") or ""] then jobs = jobs + 1 end
        end
        return jobs' "$@"
    ;;
busy)
    run "$of_the_server"'
        local jobs = 0
        for _, worker in ipairs(workers) do
            if redis.call("hget", worker, "state") == "busy" then jobs = jobs + 1 end
        end
        return jobs' "$TIDEMARK_SERVER_NAME"
    ;;
stop)
    # RQ kills the job at a second shutdown command, and a hook may run twice.
    run "$of_the_server"'
        for _, worker in ipairs(workers) do
            if redis.call("hexists", worker, "tidemark_stopped") == 0 then
                if redis.call("publish", "rq:pubsub:" .. worker:sub(11), [[{"command": "shutdown"}]]) == 0 then
                    return redis.error_reply(worker .. " does not listen")
                end
                redis.call("hset", worker, "tidemark_stopped", 1)
            end
        end
        return redis.call("set", stopped, 1, "ex", 7 * 86400)' "$TIDEMARK_SERVER_NAME"
    ;;
*)
    echo "usage: $0 jobs [QUEUE...] | busy | stop" >&2
    exit 2
    ;;
esac
