#include "core/os/build_id.h"

#include <link.h>

#include <span>

#include "core/base/util.h"

namespace oj {
namespace {

std::string_view find_in_notes(std::string_view notes) {
  constexpr int64_t kNoteAlignment = 4;
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes.data());
    const size_t start = sizeof note + round_up(note.n_namesz, kNoteAlignment);
    const size_t end = start + round_up(note.n_descsz, kNoteAlignment);
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with(ELF_NOTE_GNU))
      return notes.substr(start, note.n_descsz);
    notes.remove_prefix(end);
  }
  return {};
}

int visit_binary(dl_phdr_info* binary, size_t, void* result) {
  const std::span segments(binary->dlpi_phdr, binary->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&visit_binary) - binary->dlpi_addr;
  const bool is_this_one = std::ranges::any_of(segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  });
  if (!is_this_one) return 0;
  auto& id = *static_cast<std::string_view*>(result);
  for (const auto& segment : segments) {
    const auto* first = reinterpret_cast<const char*>(binary->dlpi_addr + segment.p_vaddr);
    if (segment.p_type == PT_NOTE && id.empty()) id = find_in_notes({first, segment.p_memsz});
  }
  return 1;
}

}  // namespace

std::string_view build_id() {
  std::string_view id;
  dl_iterate_phdr(visit_binary, &id);
  return id;
}

}  // namespace oj
