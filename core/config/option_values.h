#pragma once

// The values of options, as people write them. Each function throws InvalidInput for a bad one.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/config/options.h"

namespace oj {

int64_t parse_integer(std::string_view text, int64_t least, int64_t most = INT32_MAX);

/// A number from 0 to `most`.
int parse_count(std::string_view text, int most = INT32_MAX);

/// "4096", "1e9", "1.5G", "500 MB" or "2GiB".
int64_t parse_bytes(std::string_view text);

/// An empty text is true, as for a flag without a value.
bool parse_switch(std::string_view text);

/// A path, in which a leading "~" is the home folder.
std::string parse_path(std::string_view text);

/// Whether `text` is `second` rather than `first`.
bool parse_either(std::string_view text, std::string_view first, std::string_view second);

Precision parse_precision(std::string_view text);
MatrixUnit parse_matrix_unit(std::string_view text);

/// "Conv, onnx.Gemm" as the list of Conv and Gemm.
std::vector<std::string> parse_operator_types(std::string_view text);

// Each of these adds a shape hint to those that were given before.
ShapesByName with_input_shape(ShapesByName shapes, std::string_view text);
SizesByName with_dim_value(SizesByName sizes, std::string_view text);
ShapesByPosition with_leading_sizes(ShapesByPosition shapes, std::string_view text);
DimNamesByPosition with_dim_names(DimNamesByPosition names, std::string_view text);

// The rest are for the flags of onnx-mlir.

/// Whether a placement heuristic weighs an island's work against its copies.
bool parse_heuristic(std::string_view text);

/// "TXT", "JSON", or empty for any other, with a warning.
std::string parse_report_form(std::string_view text);

Instrumentation::Stage parse_stage(std::string_view text);
std::vector<std::string> parse_operator_patterns(std::string_view text);
Instrumentation with_profile(Instrumentation settings, std::string_view stage);
uint8_t with_action(uint8_t actions, Instrumentation::Action action, std::string_view text);

}  // namespace oj
