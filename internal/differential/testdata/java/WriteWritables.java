import java.util.List;
import java.util.function.IntFunction;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BooleanWritable;
import org.apache.hadoop.io.ByteWritable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.ShortWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.util.Tool;

/** Writes a SequenceFile for each basic Writable, named after it: WriteWritables DIR. */
public class WriteWritables extends Configured implements Tool {
  private static final List<IntFunction<Writable>> VALUES =
      List.of(
          i -> new Text("\u00e9".repeat(Math.abs(i) * 3)),
          i -> new BytesWritable(new byte[] {(byte) i, 0}),
          i -> NullWritable.get(),
          i -> new BooleanWritable(i > 0),
          i -> new ByteWritable((byte) (i * 4)),
          i -> new ShortWritable((short) (i * 1000)),
          i -> new IntWritable(i * 70_000_001),
          i -> new LongWritable(i * 300_000_000_000_000_001L),
          i -> new VIntWritable(i % 2 << Math.abs(i)),
          i -> new VLongWritable((long) i << Math.abs(2 * i)),
          i -> new FloatWritable(i / 10f),
          i -> new DoubleWritable(Math.scalb(i, i)));

  @Override
  public int run(String[] args) throws Exception {
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("origin"), new Text("a test"));
    for (IntFunction<Writable> value : VALUES) {
      Class<?> type = value.apply(0).getClass();
      try (Writer out =
          SequenceFile.createWriter(
              getConf(),
              Writer.file(new Path(args[0], type.getSimpleName())),
              Writer.keyClass(IntWritable.class),
              Writer.valueClass(type),
              Writer.metadata(metadata))) {
        for (int i = -30; i <= 30; i++) {
          out.append(new IntWritable(i), value.apply(i));
        }
      }
    }
    return 0;
  }
}
