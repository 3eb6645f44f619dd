#pragma once

// Reports of time and memory around a run's steps, in the formats of onnx-mlir.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace oj {

struct Program;
struct Segment;
struct Step;

/// Which steps report, when, and what.
struct Instrumentation {
  /// Onnx is every step. The others are an accelerator's steps, under two spellings.
  enum class Stage : uint8_t { Onnx, ZHigh, ZLow };

  /// The bits of `actions`, numbered as OMInstrumentPoint numbers them.
  enum Action : uint8_t { kBefore = 1, kAfter = 2, kTime = 4, kMemory = 8, kStart = 16 };

  Stage stage = Stage::Onnx;
  std::vector<std::string> operators;  ///< Patterns for whole names, in which `*` is any text.
  uint8_t actions = 0;
  bool is_numbered = false;  ///< The format of onnx-mlir 0.4.0 and older.

  bool is_on() const { return !operators.empty() && (actions & (kBefore | kAfter)) != 0; }
};

/// Writes whole lines to ONNX_MLIR_INSTRUMENT_FILE, which it empties first, or to standard output.
void write_to_report(const std::string& text);

/// Opens the report of one run on this thread: reads the environment and restarts the clock.
void start_report(bool is_numbered);

/// Writes the lines of one point, which `actions` describes.
void report_point(std::string_view operation, std::string_view nodes, unsigned actions,
                  bool is_numbered);

/// Reports a step at `moment`, kBefore or kAfter, if `settings` select it.
void report_step(const Instrumentation& settings, Instrumentation::Action moment,
                 const Program& program, const Segment& segment, const Step& step);

/// Warns if `settings` ask for an accelerator's steps, and `program` has none.
void warn_of_empty_stage(const Instrumentation& settings, const Program& program);

}  // namespace oj
