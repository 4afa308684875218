#!/bin/sh
# jobs  prints the jobs that wait, are due or run
# busy  prints the jobs that run on the server TIDEMARK_SERVER_NAME
# stop  quiets that server's processes, which finish their jobs and take no more
set -eu
: "${REDIS_URL:?set it to the address of your Redis, such as redis://10.0.0.2:6379}"

run() {
    script="$1"
    shift
    answer="$(redis-cli --no-auth-warning -e -u "$REDIS_URL" eval "$script" 0 "$@")" || {
        echo "$answer" >&2
        exit 1
    }
    echo "$answer"
}

# A process is named HOST:PID:NONCE, and its figures expire a minute after its last heartbeat.
of_the_server='
    local stopped, processes = "tidemark:stopped:" .. ARGV[1], {}
    for _, process in ipairs(redis.call("smembers", "processes")) do
        if process:match("^[^.:]*") == ARGV[1] and redis.call("exists", process) == 1 then
            table.insert(processes, process)
        end
    end
    if #processes == 0 and redis.call("exists", stopped) == 0 then
        return redis.error_reply("no Sidekiq process has the host name " .. ARGV[1])
    end'

case "${1:-}" in
jobs)
    # Only a running process queues what is due, so those jobs must wake the group too.
    run '
        local now = redis.call("time")[1]
        local jobs = redis.call("zcount", "schedule", 0, now) + redis.call("zcount", "retry", 0, now)
        for _, name in ipairs(redis.call("smembers", "queues")) do
            jobs = jobs + redis.call("llen", "queue:" .. name)
        end
        for _, process in ipairs(redis.call("smembers", "processes")) do
            jobs = jobs + (redis.call("hget", process, "busy") or 0)
        end
        return jobs'
    ;;
busy)
    run "$of_the_server"'
        local jobs = 0
        for _, process in ipairs(processes) do jobs = jobs + redis.call("hget", process, "busy") end
        return jobs' "$TIDEMARK_SERVER_NAME"
    ;;
stop)
    # A process takes its signal with one heartbeat, and only the next shows every job that it took.
    while :; do
        taking_jobs="$(run "$of_the_server"'
            local taking_jobs = 0
            for _, process in ipairs(processes) do
                if redis.call("hget", process, "quiet") ~= "true" then
                    taking_jobs = taking_jobs + 1
                    if redis.call("llen", process .. "-signals") == 0 then
                        redis.call("lpush", process .. "-signals", "TSTP")
                        redis.call("expire", process .. "-signals", 60)
                    end
                end
            end
            if taking_jobs == 0 then redis.call("set", stopped, 1, "ex", 7 * 86400) end
            return taking_jobs' "$TIDEMARK_SERVER_NAME")"
        [ "$taking_jobs" != 0 ] || break
        sleep 1
    done
    ;;
*)
    echo "usage: $0 jobs | busy | stop" >&2
    exit 2
    ;;
esac
