#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>

namespace oj {

/// Seeds the random operators without a `seed` attribute, in the sessions that are loaded later,
/// and restarts the process's stream. Without a seed they are unpredictable.
void set_default_seed(std::optional<uint64_t> seed);

/// The next key of the one stream that all sessions share. As in ONNX Runtime, Dropout draws there.
uint64_t next_process_key();

/// How far a session's random operators have got. All its variants share it.
class RandomStream {
 public:
  RandomStream();

  /// While it lives, this thread's random operators draw from `stream`.
  class Run {
   public:
    explicit Run(RandomStream& stream);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

    /// Null outside a session, as in an exported library.
    static Run* current();

    std::optional<uint64_t> default_seed() const { return stream_.default_seed_; }

    /// A new position in the stream of one step of a program. It depends only on the number of the
    /// run and of the step's calls within it, so a run that restarts on a variant skips nothing.
    uint64_t next_position(const void* step);

   private:
    RandomStream& stream_;
    Run* outer_;
    uint64_t number_ = 0;
    std::map<const void*, uint64_t> calls_;
  };

 private:
  std::optional<uint64_t> default_seed_;
  std::atomic<uint64_t> runs_ = 0;  ///< Those that have drawn anything.
};

/// 64 bits from the system's generator.
uint64_t entropy();

}  // namespace oj
