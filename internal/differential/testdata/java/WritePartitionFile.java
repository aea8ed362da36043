import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.partition.InputSampler;
import org.apache.hadoop.util.Tool;

/** Samples key-value text into the partition file that -D names: WritePartitionFile IN. */
public class WritePartitionFile extends Configured implements Tool {
  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf());
    job.setInputFormatClass(KeyValueTextInputFormat.class);
    job.setMapOutputKeyClass(Text.class);
    FileInputFormat.setInputPaths(job, args[0]);
    InputSampler.writePartitionFile(job, new InputSampler.IntervalSampler<Text, Text>(0.1));
    return 0;
  }
}
