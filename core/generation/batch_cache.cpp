#include "core/generation/batch_cache.h"

#include "core/runtime/transfers.h"

namespace oj {
namespace {

// A new batch has room for this many steps, after which it grows by half.
constexpr int64_t kSpareRows = 64;

Extents with_size(Extents shape, size_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

/// Copies `rows` of one sequence of a batch to one of another.
void copy_sequence(const Tensor& from, size_t read, const Tensor& to, size_t written,
                   const Rows& rows) {
  Transfer transfer = transfer_of(from, to, rows);
  if (transfer.runs == 0) return;
  transfer.runs /= from.shape().front();
  transfer.from = transfer.from + static_cast<int64_t>(read) * transfer.runs * transfer.from_pitch;
  transfer.to = transfer.to + static_cast<int64_t>(written) * transfer.runs * transfer.to_pitch;
  copy_now(transfer);
}

/// The tensors number `layer` of `rows` as one batch, padded with zeros.
Tensor stack(const CachePort& port, size_t layer, std::span<const BatchCache::Row> rows,
             Alignment alignment) {
  const Tensor& first = rows.front().cache->tensors[layer];
  if (!port.has_batch_first) return plain_copy(first);
  const Extents shape = with_size(first.shape(), 0, std::ssize(rows));
  if (!port.length_axis) {
    Tensor batch = Tensor::uninitialized(first.dtype(), shape);
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto first_read = static_cast<int64_t>(rows[i].index);
      copy_now(transfer_of(rows[i].cache->tensors[layer], batch,
                           {0, 1, first_read, static_cast<int64_t>(i)}));
    }
    return batch;
  }

  // A sliding window holds fewer positions than its sequence has had.
  const size_t axis = *port.length_axis;
  const std::vector<int64_t> held = map_to_vector(rows, [&](const BatchCache::Row& row) {
    return std::min(row.cache->lengths[row.index], row.cache->tensors[layer].shape()[axis]);
  });
  const int64_t length = std::ranges::max(held);
  const int64_t capacity = port.grows_in_place ? length + kSpareRows : length;
  Tensor batch = Tensor::zeros(first.dtype(), with_size(shape, axis, capacity));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Tensor& source = rows[i].cache->tensors[layer];
    Rows part{axis, held[i]};
    if (alignment == Alignment::Right)
      part = {axis, held[i], source.shape()[axis] - held[i], length - held[i]};
    copy_sequence(source, rows[i].index, batch, i, part);
  }
  return port.grows_in_place ? batch.with_length(axis, length) : batch;
}

}  // namespace

BatchCache BatchCache::empty(const DecoderPorts& ports) {
  return {map_to_vector(ports.caches, [](const CachePort& port) { return port.initial; }), {0}};
}

std::vector<BatchCache> BatchCache::regroup(const DecoderPorts& ports,
                                            const std::vector<std::vector<Row>>& groups,
                                            Alignment alignment, bool consumes) {
  std::vector<BatchCache> caches = map_to_vector(groups, [](const std::vector<Row>& rows) {
    const auto length_of = [](const Row& row) { return row.cache->lengths[row.index]; };
    return BatchCache{.lengths = map_to_vector(rows, length_of)};
  });
  for (size_t layer = 0; layer < ports.caches.size(); ++layer) {
    for (size_t i = 0; i < groups.size(); ++i)
      caches[i].tensors.push_back(stack(ports.caches[layer], layer, groups[i], alignment));
    for (size_t i = 0; consumes && i < groups.size(); ++i) {
      for (const Row& row : groups[i]) row.cache->tensors[layer] = {};
    }
  }
  return caches;
}

int64_t BatchCache::longest() const { return std::ranges::max(lengths); }

void BatchCache::reserve(const DecoderPorts& ports, int64_t length) {
  for (size_t layer = 0; layer < tensors.size(); ++layer) {
    const CachePort& port = ports.caches[layer];
    Tensor& tensor = tensors[layer];
    if (!port.grows_in_place || !port.length_axis) continue;
    const size_t axis = *port.length_axis;
    if (tensor.can_grow() && tensor.capacity(axis) >= length) continue;
    const int64_t capacity = with_headroom(length + kSpareRows, tensor.capacity(axis));
    const Tensor larger =
        allocate_in(memory_of(tensor), tensor.dtype(), with_size(tensor.shape(), axis, capacity))
            .with_length(axis, tensor.shape()[axis]);
    copy_now(transfer_of(tensor, larger, {axis, tensor.shape()[axis]}));
    tensor = larger;
  }
}

// A run writes all the others anew, so they need no copy.
BatchCache BatchCache::checkpoint(const DecoderPorts& ports) const {
  BatchCache saved = *this;
  for (size_t layer = 0; layer < tensors.size(); ++layer) {
    if (ports.caches[layer].grows_in_place) saved.tensors[layer] = {};
  }
  return saved;
}

void BatchCache::rewind(const DecoderPorts& ports, int64_t length, const BatchCache& checkpoint) {
  if (length >= longest()) return;
  // One that grows in place without a length is a fixed buffer, which goes by the mask.
  const auto holds_all = [&](size_t layer) {
    const std::optional<size_t>& axis = ports.caches[layer].length_axis;
    return ports.caches[layer].grows_in_place ||
           (axis && tensors[layer].shape()[*axis] >= longest());
  };
  bool can_cut = true;
  for (size_t layer = 0; layer < tensors.size(); ++layer) can_cut &= holds_all(layer);
  if (!can_cut)
    length =
        !checkpoint.lengths.empty() && checkpoint.longest() <= length ? checkpoint.longest() : 0;
  if (length == 0) {
    *this = empty(ports);
    return;
  }
  for (size_t layer = 0; layer < tensors.size(); ++layer) {
    if (!holds_all(layer)) {
      tensors[layer] = checkpoint.tensors[layer];
    } else if (const std::optional<size_t>& axis = ports.caches[layer].length_axis) {
      tensors[layer] = tensors[layer].with_length(*axis, length);
    }
  }
  lengths = {length};
}

}  // namespace oj
