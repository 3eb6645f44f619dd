// The table of options: one row for each. The command line, the environment, config files and every
// binding read it. It has no include guard, since options.h and options.cpp each expand it.
//
//   ONNXJIT_OPTION(effect, type, member, initial, name, value_name, variable, parse, help)
//
// effect      CODE if it shapes the compiled model. It is then a member of CodeOptions, which is
//             all that the passes see, and it is part of the cache's key.
//             PLACEMENT if it chooses back ends or a target. The key holds what was chosen.
//             SESSION for any other.
// value_name  Null for a switch, which `--name` and `--no-name` turn.
// variable    Null if it has no environment variable of its own.
// parse       The member's new value, from `text` and from its `current` value.
//
// ONNXJIT_ALSO(member, name, value_name, parse, help) is a further option that changes the member
// of an earlier row.

// clang-format off
ONNXJIT_OPTION(PLACEMENT, std::string, backend, "cpu",
               "backend", "NAME", "ONNXJIT_BACKEND", canonical_backend_name(text),
               "What runs the model: cpu (the JIT), interpreter, opencl, or auto for a GPU if there is one.")
ONNXJIT_OPTION(PLACEMENT, std::string, device, ,
               "device", "NAME", nullptr, text,
               "The OpenCL device: its number, or a part of its name.")
ONNXJIT_OPTION(PLACEMENT, bool, counts_cpu_devices, false,
               "count-cpu-devices", nullptr, nullptr, parse_switch(text),
               "Let auto take an OpenCL device that is a CPU, such as PoCL.")
ONNXJIT_OPTION(PLACEMENT, std::vector<std::string>, disabled_operators, ,
               "disabled-ops", "A,B", nullptr, parse_operator_types(text),
               "Keep operators off the back end, as in Conv,Gemm.")
ONNXJIT_OPTION(PLACEMENT, std::string, placement_to_load, ,
               "load-device-placement-file", "FILE", nullptr, parse_path(text),
               "Place nodes by the rules in this JSON file.")
ONNXJIT_OPTION(SESSION, std::string, placement_to_save, ,
               "save-device-placement-file", "FILE", nullptr, parse_path(text),
               "Write where each node runs to this JSON file.")
ONNXJIT_OPTION(PLACEMENT, std::optional<bool>, weighs_islands, ,
               "placement-heuristic", "NAME", nullptr, parse_heuristic(text),
               "What an accelerator takes: QualifyingOps is all that it can, FasterOps what repays its copies.")
ONNXJIT_OPTION(SESSION, std::string, operator_counts, ,
               "onnx-op-stats", "TXT|JSON", nullptr, parse_report_form(text),
               "Print the operators' counts by device, and why any fell back.")
ONNXJIT_OPTION(SESSION, std::string, config_file, ,
               "config-file", "FILE", nullptr, parse_path(text),
               "Take the options that are not given from this JSON file.")
ONNXJIT_OPTION(SESSION, int, threads, 0,
               "threads", "N", "ONNXJIT_THREADS", parse_count(text),
               "The most threads that one run uses; 0 is one for each core.")
ONNXJIT_OPTION(SESSION, int, max_queued_runs, 1024,
               "max-queued-runs", "N", nullptr, parse_count(text),
               "The most asynchronous runs that may be waiting or under way; by default 1024.")
ONNXJIT_OPTION(SESSION, std::optional<bool>, cache, ,
               "cache", nullptr, nullptr, parse_switch(text),
               "Keep compiled models on disk (on by default, but not for a model given as bytes).")
ONNXJIT_OPTION(SESSION, std::string, cache_dir, ,
               "cache-dir", "DIR", "ONNXJIT_CACHE_DIR", parse_path(text),
               "The folder of the cache.")
ONNXJIT_OPTION(SESSION, int64_t, cache_size, 10'000'000'000,
               "cache-size", "SIZE", "ONNXJIT_CACHE_SIZE", parse_bytes(text),
               "The most that the cache holds; by default 10G.")
ONNXJIT_OPTION(SESSION, bool, require_cache, false,
               "require-cache", nullptr, nullptr, parse_switch(text),
               "Fail rather than compile what the cache lacks.")
ONNXJIT_OPTION(SESSION, std::string, base_dir, ,
               "base-dir", "DIR", nullptr, parse_path(text),
               "The folder of the model's external data, in which links may lead anywhere.")
ONNXJIT_OPTION(PLACEMENT, std::string, cpu, ,
               "mcpu", "NAME", nullptr, text == "native" ? "" : text,
               "The CPU to compile for, such as x86-64-v3; by default this one.")
ONNXJIT_OPTION(CODE, std::string, triple, ,
               "mtriple", "TRIPLE", nullptr, text,
               "Another architecture whose code to inspect, such as aarch64-linux-gnu.")
ONNXJIT_OPTION(CODE, ShapesByName, input_shapes, ,
               "shape", "INPUT:1x3x224x224", nullptr, with_input_shape(current, text),
               "Fix an input's shape; -1 leaves an axis as it is.")
ONNXJIT_OPTION(CODE, SizesByName, dim_values, ,
               "dim", "NAME:SIZE", nullptr, with_dim_value(current, text),
               "Fix the size of a named dim.")
ONNXJIT_OPTION(CODE, ShapesByPosition, leading_sizes, ,
               "shapeInformation", "0:-1x3,1:8", nullptr, with_leading_sizes(current, text),
               "Set the leading sizes of inputs by position, or of all as -1; a size of -1 is dynamic.")
ONNXJIT_OPTION(CODE, DimNamesByPosition, dim_names, ,
               "dimParams", "0:0=batch|1:0=batch", nullptr, with_dim_names(current, text),
               "Name the axes of inputs by position; equal names promise equal sizes.")
ONNXJIT_OPTION(CODE, bool, winograd, true,
               "winograd", nullptr, nullptr, parse_switch(text),
               "Use Winograd's convolution where it is faster (on by default).")
ONNXJIT_OPTION(CODE, bool, f16_weights, false,
               "weights", "f32|f16", nullptr, parse_either(text, "f32", "f16"),
               "Store matrix weights as f16, in half the bytes, and compute in f32.")
ONNXJIT_OPTION(CODE, bool, f16_cache, false,
               "kv-cache", "f32|f16", nullptr, parse_either(text, "f32", "f16"),
               "Keep a decoder's KV cache as f16, in half the bytes; its inputs and outputs become f16.")
ONNXJIT_OPTION(CODE, Precision, precision, Precision::F32,
               "precision", "f32|int16|bf16|tf32|f16", nullptr, parse_precision(text),
               "Multiply matrices in a narrower type: int16 or bf16 on a CPU, tf32 or f16 on a GPU.")
ONNXJIT_OPTION(CODE, MatrixUnit, amx, MatrixUnit::Auto,
               "amx", "auto|off|portable", nullptr, parse_matrix_unit(text),
               "Use Intel's AMX for bf16 and int8; portable runs its plans, slowly, on any CPU.")
ONNXJIT_OPTION(CODE, MatrixUnit, tensor_cores, MatrixUnit::Auto,
               "tensor-cores", "auto|off|portable", nullptr, parse_matrix_unit(text),
               "Use NVIDIA's tensor cores; portable runs their plans, slowly, on any device.")
ONNXJIT_OPTION(SESSION, std::optional<bool>, tuned, ,
               "tuned", nullptr, nullptr, parse_switch(text),
               "Use the plans that `onnxjit tune` has stored (on by default, but not for an export).")
ONNXJIT_OPTION(SESSION, int, max_variants, 8,
               "max-variants", "N", nullptr, parse_count(text),
               "The most variants that a session keeps; 0 forbids compiling after load.")
ONNXJIT_OPTION(CODE, int, max_nesting, 48,
               "max-nesting", "N", nullptr, parse_count(text, kDeepestNesting),
               "How deep functions and sub-graphs may nest; by default 48.")
ONNXJIT_OPTION(CODE, int64_t, max_nodes, 1'000'000,
               "max-nodes", "N", nullptr, parse_integer(text, 1),
               "The most nodes that a model may expand to; by default 1000000.")
ONNXJIT_OPTION(CODE, int64_t, max_folded_bytes, 8'000'000'000,
               "max-folded-size", "SIZE", nullptr, parse_bytes(text),
               "The largest constant that loading may compute; by default 8G.")
ONNXJIT_OPTION(SESSION, int64_t, max_run_bytes, RunLimits().run_bytes,
               "max-run-memory", "SIZE", nullptr, parse_bytes(text),
               "The most memory that one run may hold; by default all that the process may use.")
ONNXJIT_OPTION(SESSION, int64_t, max_kept_bytes, RunLimits().kept_bytes,
               "max-kept-memory", "SIZE", nullptr, parse_bytes(text),
               "The most workspace that is kept between runs; by default a quarter of the memory.")
ONNXJIT_OPTION(CODE, std::vector<std::string>, skipped_passes, ,
               "skip-passes", "A,B", nullptr, split(text, ','),
               "Leave out optimisation passes, to find which one is at fault.")
ONNXJIT_OPTION(SESSION, Instrumentation, instrumentation, ,
               "profile-ir", "STAGE", nullptr, with_profile(current, text),
               "Report the time before and after every step of a stage.")
ONNXJIT_ALSO(instrumentation.stage, "instrument-stage", "STAGE", parse_stage(text),
             "Whose steps report: Onnx is all of them, and ZHigh and ZLow are an accelerator's.")
ONNXJIT_ALSO(instrumentation.operators, "instrument-ops", "PATTERNS", parse_operator_patterns(text),
             "Which operators report, as in onnx.Conv,onnx.*Pool.")
ONNXJIT_ALSO(instrumentation.actions, "InstrumentBeforeOp", nullptr,
             with_action(current, Instrumentation::kBefore, text),
             "Report before each of those operators.")
ONNXJIT_ALSO(instrumentation.actions, "InstrumentAfterOp", nullptr,
             with_action(current, Instrumentation::kAfter, text),
             "Report after each of those operators.")
ONNXJIT_ALSO(instrumentation.actions, "InstrumentReportTime", nullptr,
             with_action(current, Instrumentation::kTime, text),
             "Report the time.")
ONNXJIT_ALSO(instrumentation.actions, "InstrumentReportMemory", nullptr,
             with_action(current, Instrumentation::kMemory, text),
             "Report the size of the process's memory.")
ONNXJIT_ALSO(instrumentation.is_numbered, "instrument-format", "report|numbered",
             parse_either(text, "report", "numbered"),
             "The format of those reports.")
// clang-format on

#undef ONNXJIT_OPTION
#undef ONNXJIT_ALSO
