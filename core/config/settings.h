#pragma once

// What a process sets for all its later sessions. It beats the environment, and a session's own
// options beat it. Any thread may call these.

#include <string>
#include <string_view>

namespace oj {

struct Options;

/// `name` is canonical.
void set_default_backend(const std::string& name);

/// It stays what it is while compilation is off.
std::string default_backend();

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
