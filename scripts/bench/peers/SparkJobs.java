import static org.apache.spark.sql.functions.*;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import org.apache.spark.sql.*;
import org.apache.spark.sql.expressions.Window;

/** The benchmark jobs in one Spark SQL session: for each line "JOB\tIN\tOUT" on stdin, runs the job and prints "done". */
public class SparkJobs {
  public static void main(String[] args) throws IOException {
    int cores = Runtime.getRuntime().availableProcessors();
    SparkSession spark = SparkSession.builder().master("local[" + cores + "]").config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", 4 * cores).config("spark.log.level", "ERROR").getOrCreate();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String request; (request = requests.readLine()) != null; ) {
      String[] fields = request.split("\t");
      String in = fields[1], out = fields[2];
      switch (fields[0]) {
        case "wordcount" -> spark.read().text(in).select(explode(split(col("value"), " ")).as("w"))
            .groupBy("w").count().sortWithinPartitions("w").write().option("sep", "\t").csv(out);
        case "sort" -> spark.read().text(in).orderBy("value").write().text(out);
        case "sessions" -> spark.read().schema("u string, t long, url string").option("sep", "\t").csv(in)
            .withColumn("gap", col("t").minus(lag("t", 1, 0).over(Window.partitionBy("u").orderBy("t"))))
            .groupBy("u").agg(count_if(col("gap").gt(1800))).write().option("sep", "\t").csv(out);
        default -> throw new IllegalArgumentException(fields[0]);
      }
      System.out.println("done");
    }
    spark.stop();
  }
}
