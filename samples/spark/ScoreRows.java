import static org.apache.spark.sql.types.DataTypes.FloatType;
import static org.apache.spark.sql.types.DataTypes.createArrayType;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.spark.SparkFiles;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.onnxjit.ExecutionSession;
import org.onnxjit.SessionOptions;
import org.onnxjit.Tensor;

/**
 * Adds a column of scores to a Parquet table. The model takes rows of floats of a fixed size, and
 * its first output is the scores.
 */
public final class ScoreRows implements MapPartitionsFunction<Row, Row> {
  private static final long serialVersionUID = 1;
  private static final int BATCH_SIZE = 64;

  /** By model. An executor's tasks are threads of one JVM, and share a session. */
  private static final Map<String, ExecutionSession> SESSIONS = new ConcurrentHashMap<>();

  private final String model;
  private final String column;

  private ScoreRows(String model, String column) {
    this.model = model;
    this.column = column;
  }

  public static void main(String[] arguments) {
    if (arguments.length != 4) {
      System.err.println("usage: ScoreRows MODEL INPUT.parquet COLUMN OUTPUT.parquet");
      System.exit(2);
    }
    SparkSession spark = SparkSession.builder().appName("ScoreRows").getOrCreate();
    try {
      Dataset<Row> rows = spark.read().parquet(arguments[1]);
      score(rows, Path.of(arguments[0]), arguments[2]).write().parquet(arguments[3]);
    } finally {
      spark.stop();
    }
  }

  static Dataset<Row> score(Dataset<Row> rows, Path model, String column) {
    String type = rows.schema().apply(column).dataType().simpleString();
    if (!type.equals("array<float>") && !type.equals("array<double>")) {
      throw new IllegalArgumentException("column '" + column + "' is " + type + ", not floats");
    }
    rows.sparkSession().sparkContext().addFile(model.toAbsolutePath().toString());
    StructType schema = rows.schema().add("scores", createArrayType(FloatType));
    ScoreRows scorer = new ScoreRows(model.getFileName().toString(), column);
    return rows.mapPartitions(scorer, Encoders.row(schema));
  }

  /** Holds one batch at a time, however large the partition is. */
  @Override
  public Iterator<Row> call(Iterator<Row> rows) {
    ExecutionSession session = SESSIONS.computeIfAbsent(model, ScoreRows::load);
    return Stream.generate(() -> nextBatch(rows))
        .takeWhile(batch -> !batch.isEmpty())
        .flatMap(batch -> scoreBatch(session, batch).stream())
        .iterator();
  }

  private static ExecutionSession load(String model) {
    SessionOptions options = new SessionOptions().threads(TaskContext.get().cpus());
    return new ExecutionSession(Path.of(SparkFiles.get(model)), options);
  }

  private static List<Row> nextBatch(Iterator<Row> rows) {
    List<Row> batch = new ArrayList<>();
    while (batch.size() < BATCH_SIZE && rows.hasNext()) {
      batch.add(rows.next());
    }
    return batch;
  }

  private List<Row> scoreBatch(ExecutionSession session, List<Row> batch) {
    long[] shape = session.inputs().get(0).shape().orElseThrow();
    int width = (int) Arrays.stream(shape).skip(1).reduce(1, Math::multiplyExact);
    shape[0] = batch.size();
    float[] features = new float[batch.size() * width];
    boolean[] isWhole = new boolean[batch.size()];
    for (int i = 0; i < batch.size(); i++) {
      isWhole[i] = copyFeatures(batch.get(i), features, i * width, width);
    }

    float[] scores = session.run(Tensor.of(features, shape)).tensor(0).floats();
    int count = scores.length / batch.size();
    List<Row> scored = new ArrayList<>();
    for (int i = 0; i < batch.size(); i++) {
      Object[] fields = new Object[batch.get(i).size() + 1];
      Row row = batch.get(i);
      Arrays.setAll(fields, field -> field < row.size() ? row.get(field) : null);
      if (isWhole[i]) {
        fields[row.size()] = Arrays.copyOfRange(scores, i * count, (i + 1) * count);
      }
      scored.add(RowFactory.create(fields));
    }
    return scored;
  }

  /** Returns false for a row that is null or holds a null. */
  private boolean copyFeatures(Row row, float[] features, int start, int width) {
    int field = row.fieldIndex(column);
    if (row.isNullAt(field)) {
      return false;
    }
    List<Number> numbers = row.getList(field);
    if (numbers.size() != width) {
      throw new IllegalArgumentException(
          "column '" + column + "' has a row of " + numbers.size() + " numbers, not " + width);
    }
    int next = start;
    for (Number number : numbers) {
      if (number == null) {
        return false;
      }
      features[next++] = number.floatValue();
    }
    return true;
  }
}
