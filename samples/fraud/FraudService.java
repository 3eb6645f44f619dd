import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Executors;
import org.onnxjit.ExecutionSession;
import org.onnxjit.SessionOptions;
import org.onnxjit.Tensor;

/**
 * Scores card transactions with an LSTM. POST a card's history to /score as CSV, the oldest first,
 * and get the probability that the last line is fraud.
 */
public final class FraudService {
  private static final List<String> COLUMNS = List.of("amount", "minutes", "km", "online");
  private static final String HEADER = String.join(",", COLUMNS);
  private static final int LARGEST_REQUEST = 1 << 16;
  private static final int WAITING_CONNECTIONS = 256;
  private static final String BYTE_ORDER_MARK = Character.toString(0xFEFF);

  private final ExecutionSession session;

  private FraudService(ExecutionSession session) {
    this.session = session;
  }

  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 2 || !arguments[1].matches("[0-9]{1,5}")) {
      System.err.println("usage: FraudService MODEL PORT, where port 0 is any that is free");
      System.exit(2);
    }
    // All the requests share one session. They are what runs in parallel, so each gets one thread.
    SessionOptions options = new SessionOptions().threads(1);
    FraudService service = new FraudService(new ExecutionSession(Path.of(arguments[0]), options));

    InetAddress host = InetAddress.getByName("127.0.0.1");
    int port = Integer.parseInt(arguments[1]);
    // Or each answer's body would wait for its headers to be acknowledged.
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer server = HttpServer.create(new InetSocketAddress(host, port), WAITING_CONNECTIONS);
    server.createContext("/score", service::handle);
    server.setExecutor(
        Executors.newFixedThreadPool(4 * Runtime.getRuntime().availableProcessors()));
    server.start();
    System.out.println("http://127.0.0.1:" + server.getAddress().getPort() + "/score");
  }

  private void handle(HttpExchange exchange) throws IOException {
    try {
      byte[] body = exchange.getRequestBody().readNBytes(LARGEST_REQUEST + 1);
      if (!exchange.getRequestMethod().equals("POST")) {
        exchange.getResponseHeaders().set("Allow", "POST");
        reply(exchange, 405, "text/plain", "POST lines of " + HEADER);
      } else if (body.length > LARGEST_REQUEST) {
        reply(exchange, 413, "text/plain", "a request holds " + LARGEST_REQUEST + " bytes at most");
      } else {
        float fraud = score(parse(decode(body)));
        reply(exchange, 200, "application/json", "{\"fraud\": " + fraud + "}");
      }
    } catch (IllegalArgumentException error) {
      reply(exchange, 400, "text/plain", error.getMessage());
    } finally {
      exchange.close();
    }
  }

  /** One compile serves histories of every length. */
  private float score(float[] history) {
    Tensor transactions = Tensor.of(history, 1, history.length / COLUMNS.size(), COLUMNS.size());
    return session.run(transactions).tensor("fraud").floats()[0];
  }

  /** Spreadsheets save UTF-8, with a byte order mark or without, or UTF-16 with one. */
  private static String decode(byte[] body) {
    boolean isWide = body.length > 0 && (body[0] == (byte) 0xFE || body[0] == (byte) 0xFF);
    return new String(body, isWide ? UTF_16 : UTF_8).replace(BYTE_ORDER_MARK, "");
  }

  /** Without a header line, the columns are in their usual order. */
  private static float[] parse(String csv) {
    String[] lines = csv.split("\\R");
    float[] numbers = new float[lines.length * COLUMNS.size()];
    List<String> header = COLUMNS;
    int count = 0;
    for (int index = 0; index < lines.length; index++) {
      List<String> fields = fieldsOf(lines[index]);
      List<String> names = fieldsOf(lines[index].toLowerCase(Locale.ROOT));
      String place = "line " + (index + 1);
      if (names.containsAll(COLUMNS)) {
        header = names;
      } else if (!String.join("", fields).isEmpty()) {
        if (fields.size() != header.size()) {
          throw new IllegalArgumentException(
              place + " is not " + String.join(",", header) + ": " + lines[index]);
        }
        for (String column : COLUMNS) {
          numbers[count++] = number(fields.get(header.indexOf(column)), place + ": " + column);
        }
      }
    }
    if (count == 0) {
      throw new IllegalArgumentException("there are no transactions; expected lines of " + HEADER);
    }
    return Arrays.copyOf(numbers, count);
  }

  private static List<String> fieldsOf(String line) {
    String separator = line.contains("\t") ? "\t" : line.contains(";") ? ";" : ",";
    return List.of(
        line.replace("\"", "").replaceAll("^ +| +$", "").split(" *" + separator + " *", -1));
  }

  private static float number(String field, String place) {
    if (!field.matches("([0-9]{1,12}([.][0-9]*)?|[.][0-9]+)([eE][-+]?0*[0-9])?")) {
      throw new IllegalArgumentException(place + " is '" + field + "', not a number like 12.50");
    }
    return Float.parseFloat(field);
  }

  private static void reply(HttpExchange exchange, int status, String type, String text)
      throws IOException {
    byte[] body = (text + "\n").getBytes(UTF_8);
    exchange.getResponseHeaders().set("Content-Type", type + "; charset=utf-8");
    exchange.getResponseHeaders().set("X-Content-Type-Options", "nosniff");
    exchange.sendResponseHeaders(status, body.length);
    exchange.getResponseBody().write(body);
  }
}
