import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs an HDFS with two NameNodes on loopback, until it is killed.
 *
 * <p>Its one argument is a directory. DIR/conf gets a client's configuration and then, once all is
 * ready, DIR/control gets a URL. A POST to URL/failover stops the active NameNode, leaves the cluster
 * without one for a second, and promotes the other. A POST to URL/fs runs Hadoop's own
 * "hadoop fs": the request is a user and the arguments, and the response the exit status, stdout and
 * stderr, all separated by NULs.
 */
public final class MiniHDFS {
  private static int active = 0;

  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[0]);
    Configuration conf = new HdfsConfiguration();
    conf.setLong("dfs.blocksize", 1 << 20);
    conf.setInt("dfs.replication", 2);
    conf.setInt("dfs.ls.limit", 100); // so that small listings have pages too
    conf.setInt("dfs.heartbeat.interval", 1);
    conf.setInt("dfs.namenode.safemode.extension", 0);
    MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(conf, new File(args[0], "data"))
            .nnTopology(MiniDFSNNTopology.simpleHATopology())
            .numDataNodes(3)
            .build();
    cluster.transitionToActive(active);
    cluster.waitActive();
    populate(cluster.getFileSystem(active));

    Configuration client = new Configuration(false);
    client.set("fs.defaultFS", "hdfs://mini");
    client.set("dfs.nameservices", "mini");
    client.set("dfs.client.failover.proxy.provider.mini", "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider");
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
    control.createContext("/fs", exchange -> {
      String[] request = new String(exchange.getRequestBody().readAllBytes(), UTF_8).split("\0");
      byte[] response = shell(client, request[0], Arrays.copyOfRange(request, 1, request.length)).getBytes(UTF_8);
      exchange.sendResponseHeaders(200, response.length);
      exchange.getResponseBody().write(response);
      exchange.close();
    });
    control.start();
    Files.writeString(dir.resolve("control"), "http://127.0.0.1:" + control.getAddress().getPort());
  }

  /** Opens the root to every user, and makes what Bobbin cannot: an erasure-coded file. */
  private static void populate(DistributedFileSystem fs) throws IOException {
    var striped = new org.apache.hadoop.fs.Path("/striped");
    fs.mkdirs(striped);
    fs.setPermission(striped, new FsPermission("777"));
    fs.setPermission(striped.getParent(), new FsPermission("777"));
    fs.enableErasureCodingPolicy("XOR-2-1-1024k");
    fs.setErasureCodingPolicy(striped, "XOR-2-1-1024k");
    try (OutputStream out = fs.create(striped.suffix("/file"))) {
      out.write('x');
    }
  }

  private static String shell(Configuration client, String user, String[] args) {
    Configuration conf = new HdfsConfiguration();
    conf.addResource(client);
    PrintStream realOut = System.out, realErr = System.err;
    ByteArrayOutputStream out = new ByteArrayOutputStream(), err = new ByteArrayOutputStream();
    System.setOut(new PrintStream(out, true, UTF_8));
    System.setErr(new PrintStream(err, true, UTF_8));
    try {
      PrivilegedExceptionAction<Integer> run = () -> ToolRunner.run(conf, new FsShell(), args);
      int status = UserGroupInformation.createRemoteUser(user).doAs(run);
      return (status & 0xff) + "\0" + out.toString(UTF_8) + "\0" + err.toString(UTF_8);
    } catch (IOException | InterruptedException e) {
      return "-1\0\0" + e;
    } finally {
      System.setOut(realOut);
      System.setErr(realErr);
    }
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
