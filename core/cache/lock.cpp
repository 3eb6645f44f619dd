#include "core/cache/lock.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "core/base/cancellation.h"
#include "core/cache/layout.h"
#include "core/os/log.h"

namespace oj {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kBeatInterval = 250ms;
constexpr auto kLongestSilence = 3s;
constexpr auto kLongestWait = 60s;

void beat(const std::stop_token& stop, const WritableFile& file) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, kBeatInterval, [&] { return stop.stop_requested(); }))
    file.touch();
}

int64_t latest_beat(const WritableFile& file) { return file.status().identity.modified_ns; }

}  // namespace

BuildLock::BuildLock(std::filesystem::path path)
    : path_(std::move(path)), file_(path_, WritableFile::Open::OrCreate) {
  // A holder that finishes removes the file, and one that dies leaves it to the next.
  if (wait() && file_.status().has_name)
    heartbeat_ = std::jthread([this](const std::stop_token& stop) { beat(stop, file_); });
}

BuildLock::~BuildLock() {
  if (heartbeat_.joinable()) remove_file(path_);
}

bool BuildLock::wait() const {
  const auto start = Clock::now();
  auto heard = start;
  auto known_beat = latest_beat(file_);
  while (!file_.try_lock()) {
    if (!file_.status().has_name) return false;
    const auto now = Clock::now();
    const auto this_beat = latest_beat(file_);
    if (std::exchange(known_beat, this_beat) != this_beat) heard = now;
    if (now - heard > kLongestSilence || now - start > kLongestWait) {
      log(LogLevel::Info, "cache: no longer waiting for the process that holds {}", path_.string());
      return false;
    }
    Cancellation::poll();
    std::this_thread::sleep_for(kPollInterval);
  }
  return true;
}

}  // namespace oj
