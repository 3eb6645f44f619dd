#pragma once

// What a process sets for all its later sessions. It beats the environment, and a session's own
// options beat it. Any thread may call these.

#include <string>
#include <string_view>
#include <vector>

namespace oj {

struct Options;

/// A back end's name, or "auto", in lower case. Throws InvalidInput, listing the names, for any
/// other.
std::string canonical_backend_name(std::string_view name);

/// The back ends that can run here, in capitals.
std::vector<std::string> list_backends();

/// Whether `set_default_backend` would take `name`.
bool is_supported_backend(std::string_view name);

/// Throws InvalidInput, and changes nothing, for an unknown name or a back end without a device.
void set_default_backend(std::string_view name);

/// In capitals. It stays what it is while compilation is off.
const char* default_backend();

/// While compilation is off, the interpreter stands in for the default back end.
void set_compilation_enabled(bool is_enabled);
bool is_compilation_enabled();

/// Operators' types, with commas between them.
void set_disabled_operators(std::string_view types);
std::string disabled_operators();

/// Forgets all of the above, so that the environment decides again.
void reset_process_settings();

/// Puts the above into `options`.
void apply_process_settings(Options& options);

}  // namespace oj
