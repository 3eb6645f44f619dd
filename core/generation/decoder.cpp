#include "core/generation/decoder.h"

#include <cmath>

#include "core/os/log.h"
#include "core/runtime/transfers.h"

namespace oj {
namespace {

using enum DecoderPorts::Role;

// Logits that differ by less than this share of their range differ only by rounding.
constexpr double kRoundingShare = 0.02;

// These scale a whole batch alike, so one sequence would change the answers of the others.
constexpr std::array kMixSequences{"DynamicQuantizeLinear", "com.microsoft.DynamicQuantizeMatMul",
                                   "com.microsoft.DynamicQuantizeLSTM"};

template <class T>
Tensor converted(const Extents& shape, const std::vector<int64_t>& numbers) {
  return Tensor::of(shape, std::vector<T>(numbers.begin(), numbers.end()));
}

Tensor tensor_for(const Port& port, const Extents& shape, const std::vector<int64_t>& numbers) {
  switch (port.dtype) {
    case DType::I64: return converted<int64_t>(shape, numbers);
    case DType::I32: return converted<int32_t>(shape, numbers);
    case DType::F32: return converted<float>(shape, numbers);
    case DType::Bool: return converted<bool>(shape, numbers);
    default: unsupported("cannot generate text: the input '{}' is {}", port.name, port.dtype);
  }
}

/// Distinct tokens that any vocabulary has.
Tokens some_tokens(Token first, size_t count) {
  Tokens tokens;
  while (tokens.size() < count) tokens.push_back(first++);
  return tokens;
}

/// As a share of the range of `expected`.
double difference(std::span<const float> actual, std::span<const float> expected) {
  const auto [low, high] = std::ranges::minmax(expected);
  double largest = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    const double share = std::abs(actual[i] - expected[i]) / (high - low);
    largest = std::max(largest, std::isnan(share) ? 1 : share);
  }
  return largest;
}

}  // namespace

Logits::Logits(Tensor all, int64_t positions) : all_(std::move(all)) {
  if (all_.rank() == 2) all_ = all_.reshaped({all_.shape()[0], 1, all_.shape()[1]});
  if (all_.rank() != 3 || !is_float(all_.dtype()) || all_.shape()[1] < positions)
    unsupported("expected the logits of {} positions, but the model gave {}", positions, all_);
  skipped_ = all_.shape()[1] - positions;
  if (all_.dtype() == DType::F32) return;
  const std::vector<double> numbers = all_.reals();
  all_ = Tensor::of(all_.shape(), std::vector<float>(numbers.begin(), numbers.end()));
}

std::span<const float> Logits::at(size_t sequence, size_t position) const {
  const int64_t vocabulary = all_.shape()[2];
  const size_t row = sequence * all_.shape()[1] + skipped_ + position;
  return all_.elements<float>().subspan(row * vocabulary, vocabulary);
}

Decoder::Decoder(const Session& session) : session_(session), ports_(session.signature()) {}

// A mask's ones come last, whichever way the cache is aligned: GroupQueryAttention only counts
// them.
Tensor Decoder::feed(const DecoderPorts::Input& input, const BatchCache& cache,
                     const std::vector<Tokens>& tokens, int64_t positions) const {
  const Port& port = session_.signature().inputs[input.index];
  const size_t rank = port.shape.value().size();
  const auto scalar = [&](int64_t number) { return tensor_for(port, Extents(rank, 1), {number}); };
  if (input.role == HasPast) return scalar(cache.longest() > 0 ? 1 : 0);
  if (input.role == KeptLogits) return scalar(std::max<int64_t>(positions, 1));
  if (input.role == PastLength) return scalar(cache.longest());

  const int64_t count = std::ssize(tokens.front());
  const int64_t width = input.role == Mask ? cache.longest() + count : count;
  const auto number_at = [&](size_t row, int64_t column) -> int64_t {
    switch (input.role) {
      case Ids: return tokens[row][column];
      case Mask: return column >= cache.longest() - cache.lengths[row] ? 1 : 0;
      case Positions: return cache.lengths[row] + column;
      default: return 0;
    }
  };
  // Positions may have no batch, or come once for each section of a multimodal rotary embedding.
  Extents shape{std::ssize(tokens), width};
  if (rank == 1) shape = {width};
  if (rank == 3) shape.insert(shape.begin(), std::max<int64_t>(port.shape->front().size, 1));
  std::vector<int64_t> numbers(element_count(shape));
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = number_at(i / width % tokens.size(), static_cast<int64_t>(i % width));
  return tensor_for(port, shape, numbers);
}

Logits Decoder::step(BatchCache& cache, const std::vector<Tokens>& tokens, int64_t positions,
                     const StopConditions& stop) const {
  const Signature& signature = session_.signature();
  const int64_t count = std::ssize(tokens.front());
  cache.reserve(ports_, cache.longest() + count);
  std::vector<Datum> inputs(signature.inputs.size());
  for (const DecoderPorts::Input& input : ports_.inputs)
    inputs[input.index] = feed(input, cache, tokens, positions);

  UndoLog undo;
  RunOptions options{.stop = stop,
                     .tied = std::vector<bool>(signature.outputs.size()),
                     .undo = &undo,
                     .last_positions = std::max<int64_t>(positions, 1)};
  for (size_t i = 0; i < ports_.caches.size(); ++i) {
    inputs[ports_.caches[i].input] = cache.tensors[i];
    options.tied[ports_.caches[i].output] = true;
  }
  options.wanted = options.tied;
  options.wanted[ports_.logits] = positions > 0;

  std::vector<Datum> outputs;
  Logits logits;
  try {
    outputs = session_.run(inputs, options);
    if (positions > 0) logits = Logits(std::move(outputs[ports_.logits].tensor), positions);
  } catch (...) {
    undo.roll_back();
    throw;
  }
  for (size_t i = 0; i < ports_.caches.size(); ++i)
    cache.tensors[i] = std::move(outputs[ports_.caches[i].output].tensor);
  for (int64_t& length : cache.lengths) length += ports_.caches.empty() ? 0 : count;
  return logits;
}

bool Decoder::rewinds_freely() const {
  return std::ranges::all_of(ports_.caches, &CachePort::grows_in_place);
}

BatchCache Decoder::after(const Tokens& tokens, const StopConditions& stop) const {
  BatchCache cache = BatchCache::empty(ports_);
  step(cache, {tokens}, 0, stop);
  return cache;
}

// A short sequence beside a longer one has to get the logits that it gets alone.
std::optional<Alignment> Decoder::try_batches(const StopConditions& stop) const {
  const auto& operators = session_.signature().metadata.operator_counts;
  const auto is_used = [&](const char* name) { return operators.contains(name); };
  if (!ports_.takes_batches || std::ranges::any_of(kMixSequences, is_used)) return std::nullopt;

  BatchCache shorter = after(some_tokens(3, 2), stop);
  BatchCache longer = after(some_tokens(5, 9), stop);
  const Tokens next = some_tokens(1, 1);
  BatchCache copy = BatchCache::regroup(ports_, {{{&shorter, 0}}}, Alignment::Left, false).front();
  const Logits alone = step(copy, {next}, 1, stop);

  std::optional<Alignment> best;
  double least = kRoundingShare;
  for (const Alignment alignment : {Alignment::Left, Alignment::Right}) {
    const bool counts_mask = is_used("com.microsoft.GroupQueryAttention");
    if (alignment == Alignment::Left ? !counts_mask : !ports_.has(Positions)) continue;
    try {
      BatchCache both =
          BatchCache::regroup(ports_, {{{&longer, 0}, {&shorter, 0}}}, alignment, false).front();
      const double error = difference(step(both, {next, next}, 1, stop).at(1, 0), alone.at(0, 0));
      if (error < least) best = alignment;
      least = std::min(least, error);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) throw;
      log(LogLevel::Debug, "a trial batch failed: {}", error.what());
    }
  }
  return best;
}

std::optional<Alignment> Decoder::batch_alignment(const StopConditions& stop) {
  if (has_tried_batches_) return alignment_;
  alignment_ = try_batches(stop);
  has_tried_batches_ = true;
  if (!alignment_) log(LogLevel::Info, "this model's generators take turns: it cannot batch them");
  return alignment_;
}

bool Decoder::extends_by_many(const StopConditions& stop) {
  if (!ports_.has(HasPast)) return true;
  if (extends_by_many_) return *extends_by_many_;
  BatchCache singly = after(some_tokens(1, 2), stop);
  BatchCache together = after(some_tokens(1, 2), stop);
  const Logits expected = step(singly, {some_tokens(3, 1)}, 1, stop);
  try {
    const Logits actual = step(together, {some_tokens(3, 8)}, 8, stop);
    extends_by_many_ = difference(actual.at(0, 0), expected.at(0, 0)) < kRoundingShare;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) throw;
    extends_by_many_ = false;
  }
  return *extends_by_many_;
}

}  // namespace oj
