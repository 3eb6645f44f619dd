#include "core/runtime/random_stream.h"

#include <mutex>
#include <random>
#include <utility>

#include "core/base/util.h"
#include "core/os/fork.h"

namespace oj {
namespace {

struct ProcessStream {
  ForkSafeMutex mutex;
  std::optional<uint64_t> seed;
  uint64_t position = 0;
};

constinit ProcessStream process;
constinit thread_local RandomStream::Run* current_run = nullptr;

}  // namespace

uint64_t entropy() {
  std::random_device device;
  return mix(device(), device());
}

void set_default_seed(std::optional<uint64_t> seed) {
  const std::scoped_lock lock(process.mutex);
  process.seed = seed;
  process.position = 0;
}

uint64_t next_process_key() {
  const std::scoped_lock lock(process.mutex);
  return process.seed ? mix(*process.seed, process.position++) : entropy();
}

RandomStream::RandomStream() {
  const std::scoped_lock lock(process.mutex);
  default_seed_ = process.seed;
}

RandomStream::Run::Run(RandomStream& stream)
    : stream_(stream), outer_(std::exchange(current_run, this)) {}

RandomStream::Run::~Run() { current_run = outer_; }

RandomStream::Run* RandomStream::Run::current() { return current_run; }

uint64_t RandomStream::Run::next_position(const void* step) {
  if (calls_.empty()) number_ = stream_.runs_++;
  // An odd multiplier keeps the calls of a loop far from the numbers of other runs.
  return number_ + calls_[step]++ * 0x9e3779b97f4a7c15;
}

}  // namespace oj
