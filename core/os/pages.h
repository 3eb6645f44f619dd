#pragma once

#include <span>

#include "core/base/memory.h"

// Memory that comes from the system in whole pages.

namespace oj {

inline constexpr int64_t kHugePage = 2 << 20;

/// Zeroed pages, huge where the system offers them, for large and long-lived blocks.
std::shared_ptr<std::byte> allocate_pages(int64_t bytes);

/// The same for a block that holds part of a file. It is not rounded up to a huge page, since a
/// model has hundreds of tensors, and it does not count against a MemoryBudget.
std::shared_ptr<std::byte> allocate_read_buffer(int64_t bytes);

/// Tells the C library that blocks of this total size will be freed and allocated again and again,
/// as a run's outputs are. Otherwise it may hand their pages back to the system each time.
void expect_churn(int64_t bytes);

/// Whether the process could map this many more bytes.
bool has_address_space(size_t bytes);

/// Whether a policy of the host, such as SELinux's or systemd's, forbids executable memory.
bool is_executable_memory_forbidden();

/// Asks for huge pages behind a mapping.
void prefer_huge_pages(const Bytes& mapping);

/// Reads the pages of a mapped file and enters them in the page tables. Throws a Run error if the
/// file cannot be read.
void populate(const Bytes& mapping);

/// Gives up the process's copy of the file pages that lie wholly within `mapping`.
void drop_file_pages(std::string_view mapping);

/// Copies from a mapped file by way of the kernel. Where touching a page would raise SIGBUS, this
/// throws std::system_error.
void copy_from_mapping(const std::byte* source, std::span<std::byte> target);

}  // namespace oj
