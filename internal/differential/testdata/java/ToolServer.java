import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;
import org.apache.log4j.PatternLayout;
import org.apache.log4j.WriterAppender;

/**
 * Runs Hadoop Tools one after another, so that a test suite starts one JVM.
 *
 * <p>A request is a line of words in hexadecimal: a log file, a class, and its arguments. The
 * answer is a line with the exit status.
 */
public class ToolServer {
  public static void main(String[] unused) throws Exception {
    PrintStream answers = System.out;
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    Logger.getRootLogger().setLevel(Level.INFO);
    for (String line; (line = requests.readLine()) != null; ) {
      String[] words = Arrays.stream(line.split(" ", -1)).map(ToolServer::decode).toArray(String[]::new);
      int status;
      try (PrintStream log = new PrintStream(new FileOutputStream(words[0]), true)) {
        System.setOut(log);
        System.setErr(log);
        Logger.getRootLogger().removeAllAppenders();
        Logger.getRootLogger().addAppender(new WriterAppender(new PatternLayout("%p %c{1}: %m%n"), log));
        status = run(words[1], Arrays.copyOfRange(words, 2, words.length));
      }
      answers.println(status);
    }
    System.exit(0);
  }

  private static String decode(String word) {
    return new String(HexFormat.of().parseHex(word), StandardCharsets.UTF_8);
  }

  private static int run(String className, String[] args) {
    try {
      var constructor = Class.forName(className).asSubclass(Tool.class).getDeclaredConstructor();
      constructor.setAccessible(true);
      return ToolRunner.run(new Configuration(), constructor.newInstance(), args);
    } catch (Throwable e) {
      e.printStackTrace();
      return 255;
    }
  }
}
