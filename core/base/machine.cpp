#include "core/base/machine.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace oj {
namespace {

/// Empty if it is missing. Streams would make every exported library larger.
std::string read_small_file(const std::string& path) {
  std::array<char, 4096> text{};
  std::FILE* const file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return "";
  const size_t size = std::fread(text.data(), 1, text.size(), file);
  std::fclose(file);
  return {text.data(), size};
}

/// Removes and returns the part of `text` up to a `separator`.
std::string take_until(std::string& text, char separator) {
  std::string part = text.substr(0, text.find(separator));
  text.erase(0, part.size() + 1);
  return part;
}

/// The first two numbers in a file; zero for each that is missing, or is a word such as "max".
std::pair<int64_t, int64_t> read_numbers(const std::string& path) {
  const std::string text = read_small_file(path);
  char* rest = nullptr;
  const int64_t first = std::strtoll(text.c_str(), &rest, 10);
  return {first, std::strtoll(rest, nullptr, 10)};
}

void limit_cores(GroupLimits& limits, int64_t quota, int64_t period) {
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, (quota - 1) / period + 1);
}

void limit_memory(GroupLimits& limits, const std::string& path) {
  const int64_t bytes = read_numbers(path).first;
  if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
}

/// Applies one group's own limits. Version 2 has one tree, which lists no controllers.
void apply_group(GroupLimits& limits, const std::string& mount, const std::string& controllers,
                 const std::string& group) {
  const auto lists = [&](const std::string& name) {
    return ("," + controllers + ",").find("," + name + ",") != std::string::npos;
  };
  if (controllers.empty()) {
    const auto [quota, period] = read_numbers(mount + group + "/cpu.max");
    limit_cores(limits, quota, period);
    limit_memory(limits, mount + group + "/memory.max");
  }
  if (lists("cpu")) {
    const std::string stem = mount + "/cpu" + group + "/cpu.cfs_";
    limit_cores(limits, read_numbers(stem + "quota_us").first,
                read_numbers(stem + "period_us").first);
  }
  if (lists("memory")) limit_memory(limits, mount + "/memory" + group + "/memory.limit_in_bytes");
}

}  // namespace

GroupLimits read_group_limits(const std::string& membership, const std::string& mount) {
  GroupLimits limits;
  for (std::string lines = read_small_file(membership); !lines.empty();) {
    std::string group = take_until(lines, '\n');
    take_until(group, ':');
    const std::string controllers = take_until(group, ':');
    if (group == "/") group.clear();
    // Up to the root, which is where a container sees its own group, whatever that is called.
    apply_group(limits, mount, controllers, group);
    while (group.find('/') != std::string::npos) {
      group.erase(group.rfind('/'));
      apply_group(limits, mount, controllers, group);
    }
  }
  return limits;
}

int64_t usable_memory() {
  static std::atomic<int64_t> known = 0;
  if (known == 0) {
    const int64_t physical = saturating_mul(sysconf(_SC_PHYS_PAGES), getpagesize());
    known = std::min(physical > 0 ? physical : kInt64Max, read_group_limits().memory_bytes);
  }
  return known;
}

}  // namespace oj
