/**
 * Compiles ONNX models for this CPU as it loads them. Start at {@link
 * org.onnxjit.ExecutionSession}.
 *
 * <p>The native library is unpacked from the jar once, into the folder that the system property
 * {@code onnxjit.native.dir} names, or else into the user's cache folder.
 */
package org.onnxjit;
