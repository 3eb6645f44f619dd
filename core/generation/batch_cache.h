#pragma once

#include <span>
#include <vector>

#include "core/generation/decoder_ports.h"

namespace oj {

/// Where a shorter sequence lies along the length axis of a batch. GroupQueryAttention appends to
/// each row at its own length. A Concat appends to all at the end, so there the padding comes
/// first.
enum class Alignment : uint8_t { Left, Right };

/// A decoder's KV cache and other states, for a batch of sequences that each have their own length.
struct BatchCache {
  /// For one sequence without tokens.
  static BatchCache empty(const DecoderPorts& ports);

  /// A sequence of some cache.
  struct Row {
    BatchCache* cache;
    size_t index;
  };

  /// Copies each group of rows into a cache of its own. With `consumes`, the sources are freed
  /// layer by layer on the way, so that memory is not needed twice.
  static std::vector<BatchCache> regroup(const DecoderPorts& ports,
                                         const std::vector<std::vector<Row>>& groups,
                                         Alignment alignment, bool consumes);

  int64_t longest() const;

  /// Gives what grows in place room for `length` positions, one layer at a time. A run would hold
  /// the old and the new memory of all layers at once.
  void reserve(const DecoderPorts& ports, int64_t length);

  /// Of a single sequence: the tensors that cannot be rewound by cutting them short.
  BatchCache checkpoint(const DecoderPorts& ports) const;

  /// Of a single sequence: goes back to at most `length` tokens. A state that has no length, or has
  /// dropped old tokens, goes back to `checkpoint` if that is early enough, and else to the start.
  void rewind(const DecoderPorts& ports, int64_t length, const BatchCache& checkpoint);

  std::vector<Tensor> tensors;   ///< For each CachePort.
  std::vector<int64_t> lengths;  ///< The tokens that each sequence has had.
};

}  // namespace oj
