// Asynchronous runs: one queue for the process, a thread for each core, and a limit for each
// session.
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "bindings/c/run.h"
#include "core/os/threads.h"
#include "core/runtime/thread_pool.h"

namespace oj::c {
namespace {

/// Copies of an optional array of names.
class Names {
 public:
  Names(const char* const* names, size_t count) {
    if (names == nullptr) return;
    for (const char* name : std::span(names, count))
      pointers_.push_back(texts_.emplace_back(required(name, "a name")).c_str());
    pointers_.push_back(nullptr);
  }

  const char* const* data() const { return pointers_.empty() ? nullptr : pointers_.data(); }

 private:
  std::deque<std::string> texts_;
  std::vector<const char*> pointers_;
};

/// Handles of its own for an optional array of values, of which any may be null.
class Values {
 public:
  Values(const oj_value* const* values, size_t count) {
    for (const oj_value* value : std::span(values, values != nullptr ? count : 0))
      pointers_.push_back(value != nullptr ? wrap(data_.emplace_back(*unwrap(value))) : nullptr);
  }

  const oj_value* const* data() const { return pointers_.empty() ? nullptr : pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  std::deque<Datum> data_;
  std::vector<const oj_value*> pointers_;
};

struct Job {
  const oj_session* session;
  Values inputs;
  Names input_names;
  Names output_names;
  Values destinations;
  std::vector<oj_value*> outputs;
  oj_run_options options;
  oj_run_callback done;
  void* context;
  Trace::Clock::time_point queued = Trace::Clock::now();

  oj_status* run() {
    options.input_names = input_names.data();
    options.output_names = output_names.data();
    options.destinations = destinations.data();
    if (options.timeout_seconds > 0) {
      const std::chrono::duration<double> waited = Trace::Clock::now() - queued;
      const double left = options.timeout_seconds - waited.count();
      options.timeout_seconds = left > 0 ? left : -1;
    }
    return oj_session_run(session, inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                          &options);
  }
};

class RunQueue {
 public:
  /// Returns false if the job's session is at its limit.
  bool add(std::unique_ptr<Job> job) {
    const oj_session* session = job->session;
    const std::scoped_lock lock(mutex_);
    const auto known = loads_.find(session);
    if ((known == loads_.end() ? 0 : known->second.unfinished) >= oj_session_queue_limit(session))
      return false;
    if (std::cmp_less_equal(idle_, jobs_.size()) && threads_ < usable_cores())
      threads_ += start_thread("onnxjit-async", [this] { serve(); }) ? 1 : 0;
    if (threads_ == 0) run_failure("the system has no thread to spare for an asynchronous run");
    Load& load = loads_[session];
    jobs_.push_back(std::move(job));
    load = {load.queued + 1, load.unfinished + 1};
    ++session->holders;
    has_job_.notify_one();
    return true;
  }

  int64_t queued(const oj_session* session) {
    const std::scoped_lock lock(mutex_);
    const auto known = loads_.find(session);
    return known == loads_.end() ? 0 : known->second.queued;
  }

 private:
  struct Load {
    int64_t queued = 0;
    int64_t unfinished = 0;
  };

  [[noreturn]] void serve() {
    while (true) {
      const std::unique_ptr<Job> job = take();
      oj_status* const status = job->run();
      // Its place is free before the callback, which may well queue the next run.
      finish(job->session);
      job->session->release();
      job->done(job->context, status, job->outputs.data(), status ? 0 : job->outputs.size());
    }
  }

  std::unique_ptr<Job> take() {
    std::unique_lock lock(mutex_);
    ++idle_;
    has_job_.wait(lock, [&] { return !jobs_.empty(); });
    --idle_;
    std::unique_ptr<Job> job = std::move(jobs_.front());
    jobs_.pop_front();
    --loads_.at(job->session).queued;
    return job;
  }

  void finish(const oj_session* session) {
    const std::scoped_lock lock(mutex_);
    if (--loads_.at(session).unfinished == 0) loads_.erase(session);
  }

  std::mutex mutex_;
  std::condition_variable has_job_;
  std::deque<std::unique_ptr<Job>> jobs_;
  std::map<const oj_session*, Load> loads_;
  int threads_ = 0;
  int idle_ = 0;
};

// It is never destroyed. The child of a fork has none of its threads, and starts another.
RunQueue* queue = new RunQueue;
[[maybe_unused]] const bool kRegistered = call_in_forked_child([] { queue = new RunQueue; });

}  // namespace

int64_t count_queued(const oj_session& session) { return queue->queued(&session); }

}  // namespace oj::c

using namespace oj;
using namespace oj::c;

int oj_session_queue_limit(const oj_session* session) {
  return session ? session->session.options().max_queued_runs : 0;
}

oj_status* oj_session_run_async(const oj_session* session, const oj_value* const* inputs,
                                size_t input_count, size_t output_count,
                                const oj_run_options* options, oj_run_callback done,
                                void* context) {
  oj_status* refusal = nullptr;
  oj_status* const failure = guarded([&] {
    const oj_run_options chosen = in_current_layout(options);
    std::unique_ptr<Job> job(new Job{required(session, "session"),
                                     {required(inputs, input_count, "inputs").data(), input_count},
                                     {chosen.input_names, input_count},
                                     {chosen.output_names, output_count},
                                     {chosen.destinations, output_count},
                                     std::vector<oj_value*>(output_count),
                                     chosen,
                                     required(done, "done"),
                                     context});
    job->options.struct_size = sizeof chosen;
    if (queue->add(std::move(job))) return;
    const std::string message = format("the session's queue is full: max-queued-runs is {}",
                                       oj_session_queue_limit(session));
    refusal = oj_status_create(OJ_OVERLOADED, message.c_str());
  });
  return failure != nullptr ? failure : refusal;
}
