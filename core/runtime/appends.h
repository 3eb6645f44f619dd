#pragma once

#include <span>
#include <vector>

#include "core/base/util.h"
#include "core/runtime/run_options.h"
#include "core/runtime/signature.h"

// A program with appends keeps each growing tensor in the corner of a buffer that may be longer
// along the growing axis, so that it can leave the past where it is.
//
// After the model's inputs it takes the buffer behind each append's input, and then an empty matrix
// whose number of rows says how much room to spare in a new buffer. With none to spare it touches
// no input, and its buffers are the dense outputs. After the model's outputs it gives a vector of
// their lengths.

namespace oj {

using ProgramRunner =
    FunctionRef<std::vector<Datum>(std::span<const Datum> parameters, const RunOptions& options)>;

/// Runs a program on the model's own inputs and for its own outputs, in `options.rooms` if it can.
std::vector<Datum> run_appending(const Signature& signature, std::span<const Datum> inputs,
                                 const RunOptions& options, ProgramRunner run);

/// A dense copy of the corner of `buffer` that has `shape`, which differs on at most one axis.
Tensor copy_corner(const Tensor& buffer, const Extents& shape);

}  // namespace oj
