#include "core/cache/index.h"

#include <chrono>

#include "core/cache/layout.h"
#include "core/cache/reading.h"
#include "core/os/log.h"

namespace oj {
namespace {

using namespace std::chrono_literals;

/// The checksum covers the question too, so that a note cannot answer another.
std::string seal(const std::string& name, std::string_view answer) {
  return std::string(bytes_of(checksum(name + std::string(answer))));
}

/// Whether any further edit is bound to change the identity. One within the same tick of the
/// kernel's clock is not, and times in whole seconds are too coarse, or were made up for an image.
bool is_settled(const FileIdentity& identity) {
  constexpr auto kLongestTick = 20ms;
  const std::chrono::nanoseconds changed(identity.changed_ns);
  return changed % 1s != 0s &&
         std::chrono::system_clock::now().time_since_epoch() - changed > kLongestTick;
}

}  // namespace

std::optional<std::string> Index::recall(std::string_view question) const {
  const std::string name = to_hex(hash_(question));
  for (const auto& path : folder_.places(name, kNoteFile)) {
    try {
      const std::unique_ptr<File> file = folder_.open(path);
      if (!file) continue;
      const Bytes content = read_range(*file, 0, file->identity().size);
      const std::string_view answer = content.view().substr(sizeof(Digest));
      if (!content.view().starts_with(seal(name, answer))) continue;
      folder_.mark_used(path);
      return std::string(answer);
    } catch (const std::exception& error) {
      log(LogLevel::Debug, "cache: ignoring {}: {}", path.string(), error.what());
    }
  }
  return std::nullopt;
}

void Index::note(std::string_view question, std::string_view answer) const try {
  const std::string name = to_hex(hash_(question));
  folder_.publish(name, kNoteFile, {seal(name, answer), answer});
} catch (const std::exception& error) {
  log(LogLevel::Debug, "cache: cannot add to the index: {}", error.what());
}

Index::FileDigest Index::about_file(const File& file, Writers writers, std::string_view question,
                                    FunctionRef<Digest()> compute) const {
  const FileIdentity identity = file.identity();
  if (identity.size < kLargeFile || !is_settled(identity)) return {compute()};
  const std::string full_question = std::string(question).append(bytes_of(identity));
  Digest digest{};
  if (const auto answer = recall(full_question); answer && answer->size() == digest.size()) {
    std::ranges::copy(*answer, digest.begin());
    return {digest, true};
  }
  const bool shows_writes = writers == Writers::None || file.expose_later_writes();
  digest = compute();
  if (!shows_writes || file.identity() != identity) return {digest};
  note(full_question, bytes_of(digest));
  return {digest, true};
}

}  // namespace oj
