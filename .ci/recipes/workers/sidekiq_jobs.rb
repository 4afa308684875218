# An application's job, and a way to enqueue one for each NAME=SECONDS.
require "sidekiq"

class Work
  include Sidekiq::Worker

  def perform(name, seconds)
    Sidekiq.redis { |redis| redis.rpush("begun", name) }
    sleep seconds
    Sidekiq.redis { |redis| redis.rpush("done", name) }
  end
end

def enqueue(words)
  words.each do |word|
    name, seconds = word.split("=")
    Work.perform_async(name, seconds.to_f)
  end
end
