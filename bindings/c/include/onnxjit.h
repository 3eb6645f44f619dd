/* The C interface of onnxjit, which compiles ONNX models for this CPU as it loads them.
 * C99; link with -lonnxjit.
 *
 * Errors. A function that can fail returns an `oj_status*`: NULL for success, or else a status for
 * the caller to free. After a failure the handles that it was to make are NULL, and those it was
 * given are still usable. A NULL argument is such a failure unless it is called optional. Given
 * NULL, a function that returns no status does nothing and returns zero or NULL.
 *
 * Ownership. A handle received through a `T**` is the caller's, to be freed once with the matching
 * function. A `const` pointer that is returned is borrowed from the handle that was asked. No
 * function keeps an argument unless it says so. Text is UTF-8.
 *
 * Threads. Any number of threads may use a handle at once where it is passed as `const`.
 *
 * Growth. Later versions add functions, constants, and fields at the ends of structs, and change
 * nothing else. A program built against this header runs with any later library.
 */
#ifndef ONNXJIT_H
#define ONNXJIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OJ_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version: "0.2.0". */
OJ_API const char* oj_version(void);

typedef struct oj_status oj_status;

typedef int32_t oj_error_kind;
enum {
  OJ_OK,
  OJ_INVALID_MODEL,  /* The file is not a valid model. */
  OJ_UNSUPPORTED,    /* The model is valid, but asks for something that onnxjit cannot do. */
  OJ_INVALID_INPUT,  /* The caller's inputs, options or arguments do not fit. */
  OJ_RUN_ERROR,      /* A run failed: a bad index, a zero divisor, no memory. */
  OJ_CANCELLED,      /* The caller stopped the run, or its deadline passed. */
  OJ_INTERNAL_ERROR, /* A bug in onnxjit. */
  OJ_OVERLOADED      /* A session's queue of asynchronous runs is full. */
};

OJ_API oj_error_kind oj_status_kind(const oj_status* status);
OJ_API const char* oj_status_message(const oj_status* status);
OJ_API void oj_status_free(oj_status* status);

/* A failure, for one of the caller's own operators to return. */
OJ_API oj_status* oj_status_create(oj_error_kind kind, const char* message);

/* Element types, numbered as ONNX numbers them. Those narrower than a byte take one byte each, with
 * their bits at its low end. */
typedef int32_t oj_dtype;
enum {
  OJ_UNDEFINED,
  OJ_FLOAT32,
  OJ_UINT8,
  OJ_INT8,
  OJ_UINT16,
  OJ_INT16,
  OJ_INT32,
  OJ_INT64,
  OJ_STRING,
  OJ_BOOL,
  OJ_FLOAT16,
  OJ_FLOAT64,
  OJ_UINT32,
  OJ_UINT64,
  OJ_COMPLEX64,
  OJ_COMPLEX128,
  OJ_BFLOAT16,
  OJ_FLOAT8_E4M3FN,
  OJ_FLOAT8_E4M3FNUZ,
  OJ_FLOAT8_E5M2,
  OJ_FLOAT8_E5M2FNUZ,
  OJ_UINT4,
  OJ_INT4,
  OJ_FLOAT4_E2M1FN,
  OJ_FLOAT8_E8M0FNU,
  OJ_UINT2,
  OJ_INT2,
  OJ_FLOAT6_E2M3FN,
  OJ_FLOAT6_E3M2FN
};

/* NumPy's name for the type, "float32"; NULL if there is no such type. */
OJ_API const char* oj_dtype_name(oj_dtype dtype);

/* The bytes that one element takes; zero for strings, and if there is no such type. */
OJ_API size_t oj_dtype_size(oj_dtype dtype);

/* An input or output: a dense row-major tensor, a sequence, a map, or none (an empty optional). */
typedef struct oj_value oj_value;

typedef int32_t oj_kind;
enum { OJ_NONE, OJ_TENSOR, OJ_SEQUENCE, OJ_MAP };

/* Makes a tensor with memory of its own, to be filled through oj_tensor_data. Here and below,
 * an array is optional when it has no elements. */
OJ_API oj_status* oj_tensor_create(oj_dtype dtype, const int64_t* shape, size_t rank,
                                   oj_value** tensor);

/* Makes a tensor over the caller's memory, without a copy. `data` must be aligned for its element
 * type, hold exactly `bytes` bytes, and outlive the tensor and all that shares it. */
OJ_API oj_status* oj_tensor_borrow(oj_dtype dtype, const int64_t* shape, size_t rank,
                                   const void* data, size_t bytes, oj_value** tensor);

/* Makes a tensor from copies of `count` strings. `lengths` is optional: without it each string ends
 * at its first NUL. */
OJ_API oj_status* oj_tensor_from_strings(const int64_t* shape, size_t rank,
                                         const char* const* strings, const size_t* lengths,
                                         size_t count, oj_value** tensor);

/* These share the elements of their arguments, whose handles may be freed at once. A map's keys and
 * values are two vectors of one length. */
OJ_API oj_status* oj_sequence_create(const oj_value* const* items, size_t count,
                                     oj_value** sequence);
OJ_API oj_status* oj_map_create(const oj_value* keys, const oj_value* values, oj_value** map);
OJ_API oj_status* oj_value_share(const oj_value* value, oj_value** shared);

OJ_API oj_status* oj_none_create(oj_value** none);
OJ_API void oj_value_free(oj_value* value);

/* Asked of a value of another kind, or past its end, these return zero or NULL. */
OJ_API oj_kind oj_value_kind(const oj_value* value);
OJ_API oj_dtype oj_tensor_dtype(const oj_value* tensor);
OJ_API size_t oj_tensor_rank(const oj_value* tensor);
OJ_API const int64_t* oj_tensor_shape(const oj_value* tensor);
OJ_API size_t oj_tensor_size(const oj_value* tensor); /* In elements. */
OJ_API void* oj_tensor_data(const oj_value* tensor);  /* NULL for strings. */
OJ_API size_t oj_sequence_size(const oj_value* sequence);
OJ_API const oj_value* oj_sequence_at(const oj_value* sequence, size_t index);
OJ_API const oj_value* oj_map_keys(const oj_value* map);
OJ_API const oj_value* oj_map_values(const oj_value* map);

/* One element of a string tensor. It ends in a NUL, and may hold others. `length` is optional. */
OJ_API const char* oj_tensor_string(const oj_value* tensor, size_t index, size_t* length);

/* How a model is loaded. New options hold the defaults, as the ONNXJIT_* variables and then
 * oj_set_backend and its kin change them. */
typedef struct oj_options oj_options;

OJ_API oj_status* oj_options_create(oj_options** options);
OJ_API void oj_options_free(oj_options* options);

/* Sets the option that the command line calls `--name`. A switch takes "true" or "false". */
OJ_API oj_status* oj_options_set(oj_options* options, const char* name, const char* value);

/* Sets options from a command line's worth of text: "--threads=2 --no-cache". */
OJ_API oj_status* oj_options_set_flags(oj_options* options, const char* flags);

/* Gives an initialiser, in any graph of the model, another value of the same type and shape. A load
 * fails if the initialiser `is_required` and the model lacks it. The options share `value`. */
OJ_API oj_status* oj_options_set_initializer(oj_options* options, const char* name,
                                             const oj_value* value, bool is_required);

/* Gives the content of a file of external data, by the name that the model has for it. `bytes` has
 * to outlive the loads with these options. */
OJ_API oj_status* oj_options_set_file(oj_options* options, const char* name, const void* bytes,
                                      size_t size);

/* A tensor's type as an operator's shape rule sees it. A size of -1 is one that only a run tells.
 * Sizes below that are dynamic too, and equal numbers stand for equal sizes. */
enum { OJ_MAX_RANK = 16 };
typedef struct oj_tensor_type {
  oj_dtype dtype; /* OJ_UNDEFINED for an input that is left out. */
  int64_t rank;   /* -1 if only a run tells it. */
  int64_t shape[OJ_MAX_RANK];
} oj_tensor_type;

/* One node of one of the caller's own operators. */
typedef struct oj_node {
  const char* name;
  int64_t opset;                  /* Of the operator's domain. */
  const char* const* input_names; /* Here and for the outputs, "" for one that is left out. */
  const oj_tensor_type* input_types;
  size_t input_count;
  const char* const* output_names;
  size_t output_count;
  const char* const* attribute_names;
  const oj_value* const* attributes; /* Numbers and strings are scalars, and lists are vectors. */
  size_t attribute_count;
} oj_node;

/* An operator of the caller's own, over tensors. Its functions get `context` first, may be called
 * on any thread, and fail by returning a status, to which onnxjit adds the node. */
typedef struct oj_operator {
  size_t struct_size; /* sizeof(oj_operator) */
  const char* name;   /* "domain.Type". It takes the place of a built-in operator of that name. */

  /* Part of the cache's key, so change it whenever `infer` changes. Without one, the sessions
   * that have this operator are not cached. */
  const char* version;
  void* context;

  /* The shape rule: fills in the type of each output. A run's results are checked against it. */
  oj_status* (*infer)(void* context, const oj_node* node, oj_tensor_type* outputs);

  /* Puts a new handle in each of `outputs`. `inputs` last only for this call, must not be written
   * to, and are NULL where they are left out. Several threads may run one kernel at once. */
  oj_status* (*run)(void* context, void* kernel, const oj_node* node, const oj_value* const* inputs,
                    oj_value** outputs);

  /* These are optional. A kernel is what a node needs in all its runs, and `node` outlives it. */
  oj_status* (*make_kernel)(void* context, const oj_node* node, void** kernel);
  void (*free_kernel)(void* context, void* kernel);
  void (*free_context)(void* context); /* Once no options and no session has the operator. */
} oj_operator;

/* Copies `definition`, and takes over its context if it succeeds. */
OJ_API oj_status* oj_options_add_operator(oj_options* options, const oj_operator* definition);

typedef struct oj_option_info {
  const char* name;
  const char* value_name;  /* NULL for a switch. */
  const char* environment; /* NULL if it has no variable of its own. */
  const char* help;
} oj_option_info;

/* One row of the table of options; NULL past the last. */
OJ_API const oj_option_info* oj_option_at(size_t index);

/* A loaded model. */
typedef struct oj_session oj_session;

/* `options` is optional. After loading, a session needs neither the file nor the bytes. */
OJ_API oj_status* oj_session_load(const char* path, const oj_options* options,
                                  oj_session** session);
OJ_API oj_status* oj_session_load_bytes(const void* bytes, size_t size, const oj_options* options,
                                        oj_session** session);

/* No call of oj_session_run may be under way. Asynchronous runs go on to their end, and outputs
 * outlive their session. */
OJ_API void oj_session_free(oj_session* session);

/* An input or output of a model. For a sequence, the types and sizes describe its elements. */
typedef struct oj_port {
  const char* name;
  const char* type; /* For people: "float32[batch, 3]", "sequence<map<int64, float32>>". */
  oj_kind kind;
  bool optional;
  oj_dtype dtype;
  oj_dtype key_dtype;           /* Set for a map, and for a sequence of maps. */
  int64_t rank;                 /* -1 if it is not known. */
  const int64_t* shape;         /* -1 for a dynamic size. */
  const char* const* dim_names; /* "" for a fixed or nameless size. */

  /* Of an output: the name of the input that it grows from, as a KV cache does; else "". */
  const char* extends;
} oj_port;

/* These three come in arrays, and so never grow. */
typedef struct oj_named_text {
  const char* name;
  const char* value;
} oj_named_text;

typedef struct oj_named_integer {
  const char* name;
  int64_t value;
} oj_named_integer;

typedef struct oj_named_real {
  const char* name;
  double value;
} oj_named_real;

/* What a model says of itself. */
typedef struct oj_metadata {
  const char* producer_name;
  const char* producer_version;
  const char* graph_name;
  const char* graph_description;
  const char* domain;
  const char* description;
  int64_t model_version;
  int64_t ir_version;
  const oj_named_integer* opsets; /* By domain; the default domain is "". */
  size_t opset_count;
  const oj_named_text* properties;
  size_t property_count;
  const oj_named_integer* operators; /* Nodes by type, with those of sub-graphs. */
  size_t operator_count;
} oj_metadata;

typedef struct oj_signature {
  const oj_port* const* inputs;
  size_t input_count;
  const oj_port* const* outputs;
  size_t output_count;
  const oj_port* const* overridable; /* Initialisers that a run may feed by name. */
  size_t overridable_count;
} oj_signature;

OJ_API const oj_signature* oj_session_signature(const oj_session* session);
OJ_API const oj_metadata* oj_session_metadata(const oj_session* session);
OJ_API const char* oj_session_backend(const oj_session* session); /* In lower case; never "auto". */
OJ_API int oj_session_threads(const oj_session* session);         /* The most that one run uses. */

/* The inputs or the outputs as JSON in onnx-mlir's form, as a tensor of one string. */
OJ_API oj_status* oj_session_signature_json(const oj_session* session, bool of_outputs,
                                            oj_value** text);

/* A checksum of the model and its external data as they were loaded, in hexadecimal. It is not
 * cryptographic. */
OJ_API const char* oj_session_digest(const oj_session* session);

/* Where one ONNX node runs. */
typedef struct oj_placed_node {
  const char* type;
  const char* name;   /* That of its first output, if it has none. */
  const char* device; /* "cpu", "interpreter" or "opencl". */
  const char* reason; /* Why that is not the session's back end; else "". */
} oj_placed_node;

/* Shows `visit` each node that has work left after import, in the order of the graph. */
typedef void (*oj_placement_visitor)(void* context, const oj_placed_node* node);
OJ_API oj_status* oj_session_placement(const oj_session* session, oj_placement_visitor visit,
                                       void* context);

/* A snapshot of what a session has done. */
typedef struct oj_stats {
  bool cache_hit;
  int64_t kernels_compiled; /* By this session so far. */
  int64_t variants;         /* Programs made after load. */
  int64_t weight_bytes;
  int64_t workspace_bytes;           /* Of the latest run. */
  int64_t flops;                     /* Of the latest run's matrix products and convolutions. */
  const oj_named_real* load_seconds; /* By phase, in order. */
  size_t phase_count;
  int64_t runs;           /* Those that have ended, well or not. */
  int64_t errors;         /* Those of them that failed or were cancelled. */
  int64_t runs_in_flight; /* Those that are under way. */
  int64_t runs_queued;    /* Asynchronous ones that wait for their turn. */
  double run_seconds;     /* The sum of the times of `runs`, without their waits. */
} oj_stats;

OJ_API oj_status* oj_session_stats(const oj_session* session, oj_stats** stats);
OJ_API void oj_stats_free(oj_stats* stats);

/* Frees the workspace that the session keeps for later runs, and returns its size in bytes. Runs
 * that are under way keep theirs. */
OJ_API int64_t oj_session_trim(const oj_session* session);

/* Stops every run that is given it, from the moment that any thread cancels it. */
typedef struct oj_cancel_token oj_cancel_token;

OJ_API oj_status* oj_cancel_token_create(oj_cancel_token** token);
OJ_API void oj_cancel_token_cancel(const oj_cancel_token* token);
OJ_API bool oj_cancel_token_is_cancelled(const oj_cancel_token* token);
OJ_API void oj_cancel_token_free(oj_cancel_token* token);

/* Makes each load, dump or export with these options fail with OJ_CANCELLED once the token is
 * cancelled, it has taken `timeout_seconds`, or `interrupted` returns true. They work as in
 * oj_run_options, and each may be NULL or 0. The token has to outlive those calls. */
OJ_API void oj_options_stop_on(oj_options* options, const oj_cancel_token* cancel_token,
                               double timeout_seconds, bool (*interrupted)(void* context),
                               void* context);

/* Values that pass from the outputs of one run to the inputs of the next: a decoder's keys and
 * values, which then grow in place, or a recurrent network's memory. A session may have any number.
 * Each serves one caller at a time and refuses a second. It may be freed after its session. */
typedef struct oj_state oj_state;

/* A `*` in both names stands for the same text: {"present.*", "past_key_values.*"}. */
typedef struct oj_tie {
  const char* output;
  const char* input;
} oj_tie;

/* A tied input starts as zeros. Its dynamic dims take the sizes of like-named dims of the other
 * inputs, or else the fixed sizes of its tied output. The remaining one, usually the past length,
 * starts at 0. Feeding it by name puts that value in its place. */
OJ_API oj_status* oj_state_create(const oj_session* session, const oj_tie* ties, size_t count,
                                  oj_state** state);
OJ_API oj_status* oj_state_reset(oj_state* state);
OJ_API void oj_state_free(oj_state* state);

/* Makes an independent state of the same session, which holds the same values. */
OJ_API oj_status* oj_state_copy(const oj_state* state, oj_state** copy);

/* The name of one tied input; NULL past the last. */
OJ_API const char* oj_state_tied_input(const oj_state* state, size_t index);

/* What a run with this state takes and gives: the tied inputs are among the overridable ones, and
 * the tied outputs are absent. */
OJ_API const oj_signature* oj_state_signature(const oj_state* state);

/* A copy of what the state holds for a tied input; none before the first run. */
OJ_API oj_status* oj_state_value(const oj_state* state, const char* input, oj_value** value);

/* What one step of a run did. */
typedef struct oj_step {
  const char* name;         /* The kernel's symbol, or the routine. */
  const char* const* nodes; /* The ONNX nodes behind it. */
  size_t node_count;
  const char* result;   /* Type and shape of what it wrote. */
  double start_seconds; /* Since the run began. */
  double seconds;
  int64_t flops; /* Of its matrix products and convolutions, two to a multiply-add. */
  int64_t bytes; /* Of all the buffers that it reads and writes. */
  const char*
      plan; /* A kernel's algorithm, micro-kernel, tile and blocking, or how a KV cache grew. */
  int64_t tasks; /* Of a kernel: how many parts its work had for threads to share. */
} oj_step;

/* How one run differs from the usual. Zero is the default of every field but the first:
 *
 *   oj_run_options options = {.struct_size = sizeof options, .timeout_seconds = 0.5};
 */
typedef struct oj_run_options {
  size_t struct_size;

  /* A name for each input, in any order. Optional inputs may then be left out, and overridable
   * initialisers fed. Without names, the inputs are the signature's. */
  const char* const* input_names;

  /* A name for each output that is wanted. Without names, the outputs are the signature's. The
   * steps that only the other outputs need are skipped. */
  const char* const* output_names;

  /* For each output that is wanted, NULL or a tensor to write it to. That must have the output's
   * type and shape, and overlap no input and no other destination. But it may be the very memory
   * of the input that the output `extends`, which is then updated in place. */
  const oj_value* const* destinations;

  /* A run looks at these two every few milliseconds, and fails with OJ_CANCELLED. */
  const oj_cancel_token* cancel_token;
  double timeout_seconds;

  /* Passed to the two callbacks, which are called on the thread that called oj_session_run. */
  void* context;

  /* Asked at most every 20 ms; true stops the run with OJ_CANCELLED. */
  bool (*interrupted)(void* context);

  /* Makes the run time its steps, and is shown each of them when the run has succeeded. */
  void (*on_step)(void* context, const oj_step* step);

  /* Makes the run go by the state's signature. A run that fails leaves the state as it was. */
  oj_state* state;
} oj_run_options;

/* Runs the model, and puts a new handle in each of `outputs`. An output owns its memory, unless it
 * shares that of its destination. Inputs are read in place, and written only as destinations.
 * `options` is optional. */
OJ_API oj_status* oj_session_run(const oj_session* session, const oj_value* const* inputs,
                                 size_t input_count, oj_value** outputs, size_t output_count,
                                 const oj_run_options* options);

/* Gets the result of an asynchronous run, on a thread of the library's: a status, or else a handle
 * for each output. Those are the callback's to free, but the array is not. */
typedef void (*oj_run_callback)(void* context, oj_status* status, oj_value** outputs,
                                size_t output_count);

/* Queues a run and returns at once. Unless this fails, `done` is called exactly once. It fails with
 * OJ_OVERLOADED if the session has oj_session_queue_limit such runs that have not ended.
 *
 * Handles of values, names and `options` may be freed at once. Borrowed memory, the token and the
 * state must last until `done`. The timeout includes the wait. */
OJ_API oj_status* oj_session_run_async(const oj_session* session, const oj_value* const* inputs,
                                       size_t input_count, size_t output_count,
                                       const oj_run_options* options, oj_run_callback done,
                                       void* context);

/* The option "max-queued-runs". */
OJ_API int oj_session_queue_limit(const oj_session* session);

/* Records the steps of all later runs, up to a million, until the trace is ended. That writes them
 * to a file as JSON, in the form of ONNX Runtime's profiles, which Perfetto reads. */
OJ_API oj_status* oj_session_start_trace(const oj_session* session);
OJ_API oj_status* oj_session_end_trace(const oj_session* session, const char* path);

/* One conversation with a language model, in token ids. It finds the model's inputs and KV cache by
 * their names. It serves one caller at a time, and may outlive its session's handle. Those of one
 * session that are decoding at the same time share their steps. */
typedef struct oj_generator oj_generator;

/* Fails with OJ_UNSUPPORTED if the model is no decoder. */
OJ_API oj_status* oj_generator_create(const oj_session* session, oj_generator** generator);

/* Makes an independent generator with the same tokens, and a copy of their KV cache. */
OJ_API oj_status* oj_generator_copy(const oj_generator* generator, oj_generator** copy);
OJ_API void oj_generator_free(oj_generator* generator);

/* How a text is continued. Zero is the default of every field but the first. */
typedef struct oj_generation {
  size_t struct_size;
  int64_t max_tokens; /* The most to add. */

  double temperature; /* Zero takes the likeliest token. */
  int64_t top_k;
  double top_p;
  uint64_t seed;
  bool is_seeded; /* Otherwise each generation draws a seed of its own. */

  /* These end the text, and are not part of it. */
  const int32_t* stop_tokens;
  size_t stop_token_count;

  /* The most tokens that the model takes in all. To go beyond is OJ_INVALID_INPUT. */
  int64_t context_length;

  /* Turns off speculative decoding by prompt lookup. */
  bool no_speculation;
} oj_generation;

/* Makes `prompt` the generator's whole text, to be continued by oj_generator_next. The prefix that
 * it shares with the text so far is not computed again, and an empty prompt stands for that text.
 * `generation` is optional. */
OJ_API oj_status* oj_generator_start(oj_generator* generator, const int32_t* prompt, size_t count,
                                     const oj_generation* generation);

/* Gives the next token, or -1 at the end. After a failure it can be called again. Of the optional
 * `options`, only the fields that stop a run count. */
OJ_API oj_status* oj_generator_next(oj_generator* generator, const oj_run_options* options,
                                    int32_t* token);

/* Ends the generation, and keeps at most `length` tokens of the text. */
OJ_API oj_status* oj_generator_rewind(oj_generator* generator, size_t length);

/* The text so far, as a tensor of int32: the prompt, and the tokens that were given since. */
OJ_API oj_status* oj_generator_tokens(const oj_generator* generator, oj_value** tokens);

/* Makes `tokens` the whole text, and gives the logits of its last `positions`, as float32 of
 * [positions, vocabulary]. `options` is as for oj_generator_next. */
OJ_API oj_status* oj_generator_logits(oj_generator* generator, const int32_t* tokens, size_t count,
                                      int64_t positions, const oj_run_options* options,
                                      oj_value** logits);

typedef int32_t oj_finish;
enum { OJ_NOT_FINISHED, OJ_FINISHED_AT_STOP_TOKEN, OJ_FINISHED_AT_LENGTH, OJ_STOPPED };

/* Of the latest generation. */
typedef struct oj_generation_stats {
  oj_finish finish;
  int64_t prompt_tokens;
  int64_t reused_tokens; /* Those of the prompt that were in the KV cache already. */
  int64_t generated_tokens;
  int64_t drafted_tokens; /* By speculation, and those of them that were right. */
  int64_t accepted_tokens;
  int64_t steps;         /* Runs of the model. */
  int64_t largest_batch; /* The most generators that shared one of them. */
  double prompt_seconds; /* Of the steps up to the first token, and of the later ones. */
  double decode_seconds;
} oj_generation_stats;

OJ_API oj_status* oj_generator_stats(const oj_generator* generator, oj_generation_stats** stats);
OJ_API void oj_generation_stats_free(oj_generation_stats* stats);

/* One stage of a model's compilation, "graph", "placement", "program", "llvm", "asm", "opencl" or
 * "rows", as a tensor of one string. `options` is optional. */
OJ_API oj_status* oj_dump(const char* path, const oj_options* options, const char* stage,
                          oj_value** text);
OJ_API oj_status* oj_dump_bytes(const void* bytes, size_t size, const oj_options* options,
                                const char* stage, oj_value** text);

/* How a model is compiled ahead of time. A null text is an empty one. */
typedef struct oj_export_settings {
  size_t struct_size; /* sizeof(oj_export_settings), so that later releases can add fields. */
  const char* output;
  const char* stage; /* Empty for an object file, or else one of oj_dump's, for its text. */
  const char* tag;   /* If it is given, the entry points also go by their names and "_<tag>". */
  bool portable;     /* For any CPU of the architecture, whatever the option "mcpu" says. */
  int threads;       /* The most that a run uses; 0 is all usable cores. */

  /* If it is given, the weights go into this file when those that are larger than
   * `small_constant_bytes` add up to more than `most_embedded_bytes`. */
  const char* constants_output;
  int64_t small_constant_bytes;
  int64_t most_embedded_bytes;

  /* "NODE:1,2" for each value that fixes a rank or an axis, and that only a run would give. */
  const char* const* assumed;
  size_t assumed_count;
} oj_export_settings;

/* Compiles a model into an object file with the entry points of OnnxMlirRuntime.h, which the
 * system's linker joins with libcruntime.a. `options` is optional. A failure may leave a partial
 * file. */
OJ_API oj_status* oj_export(const char* path, const oj_options* options,
                            const oj_export_settings* settings);

/* The disk cache that `options`, which is optional, names. Warming compiles a model into it for any
 * user who can reach its folder, and fails if the entry cannot be stored. */
OJ_API oj_status* oj_cache_warm(const char* path, const oj_options* options, oj_stats** stats);

/* What tuning has done so far. */
typedef struct oj_tuning {
  int64_t candidates; /* The other plans that it knows of. There may turn out to be more. */
  int64_t tried;
  int64_t rejected;      /* Those that were dropped because the results changed. */
  int64_t changed;       /* The choices in which a stored plan beats the cost model's. */
  double seconds_before; /* Of one run. */
  double seconds_after;
} oj_tuning;

/* Zero is the default of every field but the first. */
typedef struct oj_tune_options {
  size_t struct_size;
  const char* const* input_names; /* As in oj_run_options. */
  double seconds;                 /* How long tuning may take; 0 stands for 60. */
  void* context;
  void (*on_progress)(void* context, const oj_tuning* so_far);
} oj_tune_options;

/* Times the plans of each step on these inputs, and stores the fastest in the cache, where every
 * later session with the same options finds them. `options` and `how` are optional. If
 * oj_options_stop_on stops it, it fails with OJ_CANCELLED, and keeps what it has found. */
OJ_API oj_status* oj_tune(const char* path, const oj_options* options,
                          const oj_value* const* inputs, size_t input_count,
                          const oj_tune_options* how, oj_tuning* result);
OJ_API oj_status* oj_tune_bytes(const void* bytes, size_t size, const oj_options* options,
                                const oj_value* const* inputs, size_t input_count,
                                const oj_tune_options* how, oj_tuning* result);

/* Where this user's entries go, as a tensor of one string. */
OJ_API oj_status* oj_cache_folder(const oj_options* options, oj_value** path);

typedef struct oj_cache_item {
  const char* path;
  const char* kind;  /* "entry", "weights", "source" for a copy of a model's file, or "damaged". */
  const char* model; /* Of an entry or weights: the name of its file or graph. */
  const char* cpu;   /* Of the same: what it was compiled for. */
  int64_t bytes;
  double last_used; /* In seconds since 1970. */
} oj_cache_item;

/* Shows `visit` each of this user's items, the most recently used first. */
typedef void (*oj_cache_visitor)(void* context, const oj_cache_item* item);
OJ_API oj_status* oj_cache_list(const oj_options* options, oj_cache_visitor visit, void* context);

/* Removes the least recently used items beyond the option "cache-size": all of them, if that is 0.
 * Sessions that use them carry on. */
OJ_API oj_status* oj_cache_prune(const oj_options* options);

/* The back ends that can run here, and then NULL: "CPU", "INTERPRETER", and "OPENCL" if it has a
 * device. Here and below, names are taken in any case, and those given out last for good. */
OJ_API oj_status* oj_list_backends(const char* const** names);

/* Whether oj_set_backend would take `name`: one of those, or "AUTO". */
OJ_API bool oj_is_supported_backend(const char* name);

/* The back end that options start from when they are created later. A failure changes nothing. */
OJ_API oj_status* oj_set_backend(const char* name);
OJ_API oj_status* oj_get_backend(const char** name);

/* While compilation is off, they start from the interpreter instead. */
OJ_API void oj_enable(void);
OJ_API void oj_disable(void);
OJ_API bool oj_is_enabled(void);

/* The operators, as in "Conv,Gemm", that they keep off their back end: these fall back from an
 * accelerator to the JIT, and from the JIT to the interpreter. The getter gives a tensor of one
 * string. */
OJ_API oj_status* oj_set_disabled_ops(const char* types);
OJ_API oj_status* oj_get_disabled_ops(oj_value** types);

/* Seeds the random operators that have no `seed` attribute, in the sessions that are loaded later.
 * It also restarts the one stream that the Dropout nodes of all sessions share. */
OJ_API void oj_set_seed(uint64_t seed);

/* Forgets those four settings, so that the environment decides again. */
OJ_API void oj_reset_settings(void);

typedef struct oj_device {
  const char* name;
  const char* kind;    /* "cpu", "gpu" or "accelerator". */
  const char* backend; /* What drives it: "CPU" or "OPENCL". */
  const char* driver;
  int64_t memory;              /* In bytes. */
  const char* const* features; /* Its instruction sets, or its OpenCL extensions. */
  size_t feature_count;
} oj_device;

typedef struct oj_system {
  int num_hosts;
  int num_cores; /* Those that are usable under the affinity mask and the cgroup's quota. */
  int num_of_cores_per_host;
  const oj_device* const* devices; /* The host's CPU, and then OpenCL's devices. */
  size_t device_count;
} oj_system;

/* This machine, which is looked at once. The answer lasts for good. */
OJ_API oj_status* oj_system_metadata(const oj_system** system);

/* Measures this machine's f32 multiply-add rate in FLOP/s. Zero threads means all usable cores. */
OJ_API oj_status* oj_measure_peak(int threads, double* flops);

typedef int32_t oj_log_level;
enum { OJ_LOG_TRACE, OJ_LOG_DEBUG, OJ_LOG_INFO, OJ_LOG_WARNING, OJ_LOG_ERROR, OJ_LOG_FATAL };

/* Sets the least level that is logged, for the process. It starts as ONNXJIT_LOG_LEVEL says, or
 * else at warnings. */
OJ_API oj_status* oj_set_log_level(oj_log_level level);

/* Sends the process's messages to `callback`, from any thread; NULL restores standard error.
 * `context` is kept, and must last until the loads and runs under way at its replacement end. */
typedef void (*oj_log_callback)(void* context, oj_log_level level, const char* message);
OJ_API oj_status* oj_set_log_callback(oj_log_callback callback, void* context);

#ifdef __cplusplus
}
#endif

#endif
