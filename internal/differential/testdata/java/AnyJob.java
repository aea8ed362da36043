import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.MultipleOutputs;
import org.apache.hadoop.util.Tool;

/** A job whose classes are all named by -D, with some parts to build it from: AnyJob IN OUT. */
public class AnyJob extends Configured implements Tool {
  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf());
    FileInputFormat.setInputPaths(job, args[0]);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  /** Makes each input value a key without a value. */
  public static class ValueAsKey extends Mapper<Object, Object, Object, NullWritable> {
    @Override
    protected void map(Object key, Object value, Context out) throws IOException, InterruptedException {
      out.write(value, NullWritable.get());
    }
  }

  /** Writes odd keys to a named output, and even keys to a directory for each last digit. */
  public static class Scatter extends Reducer<LongWritable, Text, LongWritable, Text> {
    @Override
    public void run(Context in) throws IOException, InterruptedException {
      MultipleOutputs<LongWritable, Text> outputs = new MultipleOutputs<>(in);
      while (in.nextKey()) {
        long key = in.getCurrentKey().get();
        outputs.write(in.getCurrentKey(), in.getCurrentValue(), key % 2 == 1 ? "odd" : "digit=" + key % 10 + "/part");
      }
      outputs.close();
    }
  }

  /** Keys each click by "user TAB time", the time padded so that it sorts as text. */
  public static class Clicks extends Mapper<Object, Text, Text, LongWritable> {
    @Override
    protected void map(Object offset, Text line, Context out) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      long time = Long.parseLong(fields[1]);
      out.write(new Text(String.format("%s\t%019d", fields[0], time)), new LongWritable(time));
    }
  }

  private static Text user(Object key) {
    return new Text(key.toString().split("\t")[0].getBytes(StandardCharsets.UTF_8));
  }

  public static class ByUser extends Partitioner<Text, Object> {
    @Override
    public int getPartition(Text key, Object value, int n) {
      return (user(key).hashCode() & Integer.MAX_VALUE) % n;
    }
  }

  public static class SameUser extends WritableComparator {
    public SameUser() {
      super(Text.class, true);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) {
      return user(a).compareTo(user(b));
    }
  }

  public static class Visits extends Reducer<Text, LongWritable, Text, LongWritable> {
    @Override
    protected void reduce(Text key, Iterable<LongWritable> times, Context out)
        throws IOException, InterruptedException {
      long visits = 0;
      long last = 0;
      for (LongWritable time : times) {
        if (visits == 0 || time.get() - last > 1800) {
          visits++;
        }
        last = time.get();
      }
      out.write(user(key), new LongWritable(visits));
    }
  }
}
