import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;

/**
 * Runs an HDFS with two NameNodes on loopback, until it is killed.
 *
 * <p>Its one argument is a directory. DIR/conf gets a client's configuration and then, once all is
 * ready, DIR/control gets a URL. A POST to URL/failover stops the active NameNode, leaves the cluster
 * without one for a second, and promotes the other.
 */
public final class MiniHDFS {
  private static int active = 0;

  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[0]);
    Configuration conf = new HdfsConfiguration();
    conf.setLong("dfs.blocksize", 1 << 20);
    conf.setInt("dfs.ls.limit", 100); // so that small listings have pages too
    conf.setInt("dfs.heartbeat.interval", 1);
    conf.setInt("dfs.namenode.safemode.extension", 0);
    MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(conf, new File(args[0], "data"))
            .nnTopology(MiniDFSNNTopology.simpleHATopology())
            .numDataNodes(2)
            .build();
    cluster.transitionToActive(active);
    cluster.waitActive();
    cluster.getFileSystem(active).setPermission(new org.apache.hadoop.fs.Path("/"), new FsPermission("777"));

    Configuration client = new Configuration(false);
    client.set("fs.defaultFS", "hdfs://mini");
    client.set("dfs.nameservices", "mini");
    client.set("dfs.ha.namenodes.mini", "nn0,nn1");
    for (int i = 0; i < 2; i++) {
      client.set("dfs.namenode.rpc-address.mini.nn" + i, "127.0.0.1:" + cluster.getNameNodePort(i));
      client.set("dfs.namenode.http-address.mini.nn" + i, "127.0.0.1:" + cluster.getNameNode(i).getHttpAddress().getPort());
    }
    Files.createDirectories(dir.resolve("conf"));
    try (OutputStream out = Files.newOutputStream(dir.resolve("conf/core-site.xml"))) {
      client.writeXml(out);
    }

    HttpServer control = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    control.createContext("/failover", exchange -> {
      int status = 204;
      try {
        failOver(cluster);
      } catch (Exception e) {
        e.printStackTrace();
        status = 500;
      }
      exchange.sendResponseHeaders(status, -1);
      exchange.close();
    });
    control.start();
    Files.writeString(dir.resolve("control"), "http://127.0.0.1:" + control.getAddress().getPort());
  }

  private static void failOver(MiniDFSCluster cluster) throws Exception {
    int stopped = active;
    active = 1 - active;
    cluster.shutdownNameNode(stopped);
    Thread.sleep(1000);
    cluster.transitionToActive(active);
    cluster.restartNameNode(stopped, true);
  }
}
