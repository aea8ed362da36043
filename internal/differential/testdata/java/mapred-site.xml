<?xml version="1.0"?>
<!-- Only what makes tiny jobs quick; nothing here changes their output. -->
<configuration>
  <property><name>mapreduce.client.completion.pollinterval</name><value>10</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>10</value></property>
  <property><name>mapreduce.task.io.sort.mb</name><value>4</value></property>
  <property><name>mapreduce.jobtracker.staging.root.dir</name><value>${user.dir}/staging</value></property>
</configuration>
