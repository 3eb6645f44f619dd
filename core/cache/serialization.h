#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/runtime/artifact.h"

// What is read is not checked for sense, so its bytes must have passed their checksum.

namespace oj {

struct Assumptions;
struct EntryContents;
struct EntryLabel;

/// All of an artifact but the bytes of its weights.
std::string serialize_code(const Artifact& artifact);
Artifact deserialize_code(std::string_view bytes);

std::string serialize(const EntryContents& contents);
EntryContents deserialize_contents(std::string_view bytes);

std::string serialize(const EntryLabel& label);
EntryLabel deserialize_label(std::string_view bytes);

/// Different lists give different bytes, so this also joins the parts of a key.
std::string serialize(const std::vector<std::string>& texts);
std::vector<std::string> deserialize_texts(std::string_view bytes);

std::string serialize(const Assumptions& assumptions);

}  // namespace oj
